"""The file or folder that `import` is given, and its records as another tool saved them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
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


@dataclass
class Source:
    path: Path
    warn: Warn
    split: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """From --column: for each of our names, the file's."""

    @property
    def name(self) -> str:
        return shown(self.path)

    @cached_property
    def records(self) -> list[tuple[str, Json]]:
        """With their places. A folder has none. Raises UsageError."""
        return [] if self.path.is_dir() else read_source(self.path, self.warn, self.columns)

    @cached_property
    def keys(self) -> list[str]:
        """The keys of all the records."""
        return list(dict.fromkeys(key for _, record in self.records for key in record))

    def header(self) -> Header:
        return Header(self.keys, self.name, [record for _, record in self.records], is_table=False)


class _AsWritten(ColumnMapper):
    """Finds the header and the records, and renames no column."""

    def header_rank(self, cells: Sequence[str]) -> tuple[int, int]:
        """With no known name in any row, the header is the first that has several cells."""
        known, _ = super().header_rank(cells)
        return 2 * known + (sum(map(bool, cells)) > 1), 0

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        return f'Name its columns, as in --column "input={first_column}".'

    def assign(self, header: Header) -> None:
        for column in header.columns:
            header.take(column, column)


def read_source(file: Path, warn: Warn, chosen: Mapping[str, str] | None = None) -> list[tuple[str, Json]]:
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
