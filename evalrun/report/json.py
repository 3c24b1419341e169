"""The results file."""

from collections.abc import Iterable
from typing import TextIO

from msgspec.structs import fields

from evalrun.base.jsonio import encode
from evalrun.records.run import Results
from evalrun.report.format import ReportFormat


class JsonReport(ReportFormat):
    """Everything about the run; other commands read it back."""

    name = "json"

    def write(self, results: Results, stream: TextIO) -> None:
        stream.write("{\n")
        for field in fields(results.run):
            value = getattr(results.run, field.name)
            if isinstance(value, list):
                _write_list(field.encode_name, map(encode, value), stream)
            else:
                stream.write(f'"{field.encode_name}": {encode(value).decode()}')
            stream.write(",\n")
        _write_list("cases", (encode(case) for cases in results.layout.cases.values() for case in cases), stream)
        stream.write(",\n")
        _write_list("results", (record for _, record in results.encoded_trials()), stream)
        stream.write("\n}\n")


def _write_list(key: str, records: Iterable[bytes], stream: TextIO) -> None:
    """A record a line, which suits grep and diff."""
    stream.write(f'"{key}": [')
    separator = "\n"
    for record in records:
        stream.write(separator + record.decode())
        separator = ",\n"
    stream.write("\n]")
