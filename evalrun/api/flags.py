"""The flags of `evalrun suite`, as the command line and `evalrun.run` both give them."""

import math
import re
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from evalrun.base.errors import UsageError
from evalrun.base.schema import parse_duration
from evalrun.engine.metric_flags import MetricFlags
from evalrun.engine.options import RunOptions
from evalrun.loading.selection import Selection
from evalrun.records.comparison import Regression
from evalrun.records.limits import Gate, Limit

_SHORTEST_BARE_TIMEOUT_MS = 1000
_REPORTS = ("json", "junit", "markdown", "csv", "html")

Words = list[str] | None
Count = Annotated[int, Meta(ge=1)]


class ReportFlags(Struct, kw_only=True):
    json: str | None = None
    junit: str | None = None
    markdown: str | None = None
    csv: str | None = None
    html: str | None = None
    format: Words = None

    def reports(self) -> list[tuple[str, str]]:
        """The format and file of each report asked for."""
        wanted = [(name, file) for name in _REPORTS if (file := getattr(self, name)) is not None]
        for written in self.format or ():
            name, _, file = written.partition("=")
            if not file:
                raise UsageError(f'--format: "{written}" names no file. Write NAME=FILE.')
            wanted.append((name, file))
        return wanted


class VerdictFlags(ReportFlags, kw_only=True):
    """Those that `merge` takes too."""

    name: str | None = None
    metric: Words = None
    objective: str | None = None
    min: Words = None
    max: Words = None
    no_gate: bool = False
    baseline: str | None = None
    regression: Regression = "any"

    def metric_flags(self) -> MetricFlags:
        names = [name.strip() for written in self.metric or () for name in written.split(",")]
        return MetricFlags(names, self.objective, limits(self.min, self.max))


class ScoringFlags(VerdictFlags, kw_only=True):
    """Those that `rescore` takes too."""

    ignore_check: Words = None
    judge: str | None = None
    judge_concurrency: Count | None = None
    check_timeout: str | None = None

    def scoring_options(self, concurrency: int = 8) -> RunOptions:
        options = RunOptions(concurrency=concurrency, judge_concurrency=self.judge_concurrency or concurrency)
        options.ignore_checks = tuple(self.ignore_check or ())
        if self.check_timeout is not None:
            options.check_timeout_ms = _timeout_ms(self.check_timeout, "--check-timeout")
        return options


class SuiteFlags(ScoringFlags, kw_only=True):
    suites_dir: str | None = None
    examples: bool = False
    suite: Words = None
    planner_plugin: Words = None
    seed_detector_plugin: Words = None
    kb_plugin: Words = None
    goal_solver_plugin: Words = None
    mode: Words = None
    profile: Words = None
    combo: Words = None
    case: Words = None
    tag: Words = None
    limit: Count | None = None
    target: str | None = None
    model: str | None = None
    base_url: str | None = None
    repeats: Count | None = None
    concurrency: Count = 8
    timeout: str | None = None
    retries: Annotated[int, Meta(ge=0)] = 2
    delay: str | None = None
    cache: bool = False
    cache_only: bool = False
    max_cost: float | None = None
    resume: str | None = None
    shard: str | None = None
    scheduler: str | None = None
    race: bool = False

    def run_options(self) -> RunOptions:
        for flag in ("shard", "baseline"):
            if self.race and getattr(self, flag):
                raise UsageError(f"--race stops cells early, and --{flag} needs all their trials. Pass one of the two.")
        return replace(
            self.scoring_options(self.concurrency),
            repeats=self.repeats,
            timeout_ms=None if self.timeout is None else _timeout_ms(self.timeout),
            retries=self.retries,
            delay_ms=0.0 if self.delay is None else _duration_ms(self.delay, "--delay"),
            cache=self.cache,
            cache_only=self.cache_only,
            max_cost=None if self.max_cost is None else _dollars(self.max_cost),
            shard=None if self.shard is None else _shard(self.shard),
        )

    def selection(self) -> Selection:
        filters = {
            "plannerPlugin": self.planner_plugin,
            "seedDetectorPlugin": self.seed_detector_plugin,
            "kbPlugin": self.kb_plugin,
            "goalSolverPlugin": self.goal_solver_plugin,
            "mode": self.mode,
            "profile": self.profile,
            "combo": self.combo,
            "case": self.case,
            "tag": self.tag,
        }
        return Selection({name: wanted for name, wanted in filters.items() if wanted}, self.limit)


def _duration_ms(written: str, flag: str) -> float:
    try:
        return parse_duration(written)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _timeout_ms(written: str, flag: str = "--timeout") -> float:
    milliseconds = _duration_ms(written, flag)
    if not milliseconds:
        raise UsageError(f"{flag}: must be above 0. Write it like 45s.")
    if written.strip()[-1].isdigit() and milliseconds < _SHORTEST_BARE_TIMEOUT_MS:
        raise UsageError(f"{flag} {written} is ambiguous. Write {written}s or {written}ms.")
    return milliseconds


def _dollars(amount: float) -> float:
    if not (math.isfinite(amount) and amount > 0):
        raise UsageError("--max-cost: must be a number of US dollars above 0. To make no call, use --cache-only.")
    return amount


def _shard(written: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,7})/(\d{1,7})", written.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f'--shard: "{written}" is no shard. Write I/N with I from 1 to N, like 2/4.')
    return int(match[1]), int(match[2])


def limits(minimums: Words, maximums: Words) -> Gate:
    gate: Gate = {}
    for bound, flags in (("min", minimums), ("max", maximums)):
        for written in flags or ():
            name, value = _limit(written, bound)
            setattr(gate.setdefault(name, Limit()), bound, value)
    return gate


def _limit(written: str, bound: str) -> tuple[str, float]:
    name, _, number = written.partition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UsageError(f'--{bound}: "{written}" is no limit. Write METRIC=NUMBER, like passRate=0.9.')
    return name.strip(), value
