"""The file or folder that `import` is given, and its records as another tool saved them."""

from collections.abc import Sequence
from pathlib import Path

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.loading import column_names as names
from evalrun.loading.column_names import Names
from evalrun.loading.columns import ColumnMapper, Header
from evalrun.loading.decoding import Warn, shown
from evalrun.loading.documents import read_records

_KNOWN_NAMES = {
    "input": names.INPUT,
    "answer": names.REFERENCE,
    "response": names.RESPONSE,
    "retrieved": names.RETRIEVED,
    **names.CHAT_LOG,
    "others": Names(("turns", "scenario", "__expected", "__expected1", "__description")),
}


class _AsWritten(ColumnMapper):
    """Finds a table's header by the names that it knows, and renames nothing."""

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        return f'Name its columns, as in --column "input={first_column}".'

    def assign(self, header: Header) -> None:
        for column in header.columns:
            header.take(column, column)


def read_source(file: Path, warn: Warn, chosen: dict[str, str] | None = None) -> list[tuple[str, Json]]:
    if file.suffix.lower() == ".arrow":
        raise UsageError(f"{shown(file)}: is not read. Save the data set with to_parquet or to_json.")
    problems: list[str] = []
    records = list(read_records(file, _AsWritten(_KNOWN_NAMES, required=("input",), chosen=chosen), problems, warn))
    if problems:
        raise UsageError(*problems)
    for place, record in records:
        if not isinstance(record, dict | str):
            raise UsageError(f"{place}: must be an object with keys. Correct it, or remove it.")
    # A list of texts is a promptfoo config that holds nothing but the names of its test files.
    if any(isinstance(record, str) for _, record in records):
        return [(shown(file), {"tests": [record for _, record in records]})]
    return records
