"""What a report format must do."""

from abc import ABC, abstractmethod
from typing import ClassVar, TextIO

from evalrun.records.run import Results


class ReportFormat(ABC):
    kind: ClassVar[str] = "report"
    name: ClassVar[str]

    @abstractmethod
    def write(self, results: Results, stream: TextIO) -> None:
        """Writes an analysed run. Trials are taken one at a time, since their replies may be large."""
