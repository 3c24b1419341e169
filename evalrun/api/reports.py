"""The report files that flags ask for."""

from pathlib import Path
from typing import TextIO

from evalrun.api.flags import ReportFlags
from evalrun.api.project import Project
from evalrun.records.run import Results
from evalrun.report.destinations import STANDARD_OUTPUT, check_apart, check_writable, writing


def destination(file: str) -> str:
    """`file`, or `-` for a device of standard output. While a command runs, those lead to standard error."""
    return STANDARD_OUTPUT if file in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1") else file


class Reports:
    def __init__(self, project: Project, flags: ReportFlags, stdout: TextIO) -> None:
        self._project = project
        self._stdout = stdout
        wanted = [(name, destination(file)) for name, file in flags.reports()]
        # The results file goes last, so that its exit code knows how the others went.
        self.wanted = sorted(wanted, key=lambda report: report[0] == "json")

    @property
    def uses_stdout(self) -> bool:
        return any(file == STANDARD_OUTPUT for _, file in self.wanted)

    def paths(self) -> list[Path]:
        return [self._project.path(file).resolve() for _, file in self.wanted if "\0" not in file]

    def require_writable(self) -> None:
        """That each can be written, and replaces only a report of its own format. Raises UsageError."""
        for name, file in self.wanted:
            self._project.registry.get("report", name)
            check_writable(self._located(file), f"--{name}", name)
        check_apart({f"--{name}": self._located(file) for name, file in self.wanted})

    def _located(self, file: str) -> str:
        return file if file == STANDARD_OUTPUT or file.endswith("/") else str(self._project.path(file))

    def write(self, results: Results, name: str, file: str, *, append: bool = False) -> None:
        with writing(self._located(file), self._stdout, append=append) as stream:
            self._project.registry.get("report", name)().write(results, stream)
