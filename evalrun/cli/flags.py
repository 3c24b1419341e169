"""The flags that several commands share."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

Flags = TypeVar("Flags")
Words = list[str] | None


class RegressionRule(StrEnum):
    any = "any"
    significant = "significant"


class SliceBy(StrEnum):
    tag = "tag"


def gathered(kind: type[Flags], parameters: Mapping[str, Any]) -> Flags:
    """The library's flags, from a command's parameters of the same names."""
    fields = kind.__struct_fields__  # type: ignore[attr-defined]
    return kind(**{name: parameters[name] for name in fields if name in parameters})


Run = Annotated[str, Argument(metavar="RUN", help="A run id, a unique prefix, latest, or a results file.")]
SuitesDir = Annotated[
    Path | None, Option("--suites-dir", metavar="DIR", help="The folder of suites.  [default: suites]")
]
Examples = Annotated[bool, Option("--examples", help="Use the bundled example suites.")]
Config = Annotated[
    Path | None, Option("--config", metavar="FILE", help="The settings.  [default: the nearest evalrun.yaml]")
]
Store = Annotated[Path | None, Option("--store", metavar="DIR", help="Where runs are kept.  [default: .evalrun]")]
Suites = Annotated[Words, Option("--suite", metavar="NAME", help="Only this suite (folder, suiteId or path).")]
Combos = Annotated[Words, Option("--cell", "--combo", metavar="LABEL", help="Only the cell with this label.")]
Target = Annotated[str | None, Option("--target", metavar="NAME", help="The target, for cells that name none.")]
Model = Annotated[str | None, Option("--model", metavar="NAME", envvar="EVALRUN_MODEL", help="The default model.")]
BaseUrl = Annotated[
    str | None, Option("--base-url", metavar="URL", envvar="EVALRUN_BASE_URL", help="Its OpenAI-compatible server.")
]
IgnoreChecks = Annotated[Words, Option("--ignore-check", metavar="ORACLE", help="Leave out this check.")]
CheckTimeout = Annotated[str | None, Option(metavar="T", help="A check's time limit.  [default: 5m]")]
Judge = Annotated[
    str | None, Option(metavar="NAME", help='The entry of models that judges, or "local" for a model on this machine.')
]
JudgeConcurrency = Annotated[
    int | None, Option(metavar="N", min=1, help="Judges and checks of your own at once.  [default: --concurrency]")
]

Concurrency = Annotated[int, Option(metavar="N", min=1, help="Calls at once.")]
Timeout = Annotated[str | None, Option(metavar="T", help="A call's time limit, like 45s, 2m or 500ms.")]
Retries = Annotated[int, Option(metavar="N", min=0, help="Retries of a request after a transient fault.")]
Cache = Annotated[bool, Option("--cache", help="Keep model replies, and use those kept.")]
CacheOnly = Annotated[bool, Option("--cache-only", help="Call no model; a miss is an error.")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="Stop, with exit 3, once this is spent.")]

Name = Annotated[str | None, Option("--name", metavar="TEXT", help="A name for the run, shown by runs and history.")]
Metrics = Annotated[Words, Option("--metric", metavar="NAME", help="Compute this metric, and make it a column.")]
Objective = Annotated[
    str | None, Option("--objective", metavar="METRIC", help="What makes a cell the best.  [default: passRate]")
]
Minimums = Annotated[Words, Option("--min", metavar="METRIC=V", help="Fail a cell below this value.")]
Maximums = Annotated[Words, Option("--max", metavar="METRIC=V", help="Fail a cell above this value.")]
NoGate = Annotated[bool, Option("--no-gate", help="Exit 0 instead of 1. Exit 3 stays.")]
Baseline = Annotated[str | None, Option("--baseline", metavar="RUN", help="Compare with this run or baseline file.")]
Regression = Annotated[
    RegressionRule, Option("--regression", help="Fail on any broken case, or only when significantly worse.")
]

OutputFile = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write; - for standard output.")]
Json = Annotated[str | None, Option("--json", metavar="FILE", help="Write the results; - for standard output.")]
JUnit = Annotated[str | None, Option("--junit", metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[str | None, Option("--markdown", metavar="FILE", help="Write a Markdown summary.")]
Csv = Annotated[str | None, Option("--csv", metavar="FILE", help="Write a row for each trial.")]
Html = Annotated[str | None, Option("--html", metavar="FILE", help="Write a self-contained report.")]
Formats = Annotated[Words, Option("--format", metavar="NAME=FILE", help="Write a plugin's report format.")]
By = Annotated[SliceBy | None, Option("--by", metavar="tag", help="Print the table for each tag too, weakest first.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Print every failure and the full scorecards.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only the verdict.")]
