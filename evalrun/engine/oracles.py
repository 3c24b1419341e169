"""Builds a cell's oracles, asks them, and holds what they return to the contract."""

import inspect
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real

from msgspec.structs import replace

from evalrun.base.errors import TrialError, UsageError, describe, listing
from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact
from evalrun.base.text import excerpt
from evalrun.contracts.driver import Driver
from evalrun.contracts.oracle import ModelOracle, Oracle, OracleContext
from evalrun.contracts.services import Services
from evalrun.loading.metrics import entry_name
from evalrun.records.metrics import MetricSpec, metric_key
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Check, Output
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

_LONGEST_MESSAGE = 1000
# Sums of squares must stay finite. Code often gives the largest float for "no result".
_LARGEST_VALUE = 1e100


def bounded(message: str) -> str:
    """Reasons are held in memory for every trial, so they may not grow with a reply."""
    return message if len(message) <= _LONGEST_MESSAGE else redact(message)[: _LONGEST_MESSAGE - 1] + "…"


def cell_oracles(
    suite: Suite, cell: Cell, driver: Driver, services: Services, ignored: Sequence[str]
) -> list["CellOracle"]:
    """The driver's, then the suite's, then the cell's, then those that only a metric needs."""
    idle = set(suite.idle_oracles) - {spec.oracle for spec in suite.metrics}
    entries: list[Json] = [{"type": name, "fromDriver": True} for name in driver.oracles if name not in idle]
    for written in (suite.options["oracles"], cell.oracles):
        replaced = set(map(entry_name, written))
        entries = [*(entry for entry in entries if entry_name(entry) not in replaced), *written]
    present = set(map(entry_name, entries))
    needed = dict.fromkeys(spec.oracle for spec in suite.metrics if spec.on_demand and spec.oracle not in present)
    entries += [{"type": name, "advisory": True} for name in needed]
    skipped = {*ignored, *suite.options["ignoreChecks"]}
    return [
        CellOracle(entry, suite, driver, services)
        for entry in entries
        if entry["type"] not in skipped and entry_name(entry) not in skipped
    ]


class CellOracle:
    def __init__(self, entry: Json, suite: Suite, driver: Driver, services: Services) -> None:
        self.name = name = entry_name(entry)
        self.weight = entry.get("weight", suite.options["scoringWeights"].get(name, driver.oracles.get(name, 1.0)))
        self._metrics = {metric_key(spec.name): spec for spec in suite.metrics if spec.oracle == name}
        kind: type[Oracle] = services.registry.get("oracle", entry["type"], prefer_default="fromDriver" in entry)
        if kind.decisions and suite.decision not in kind.decisions:
            raise UsageError(f"the oracle {name} cannot judge {suite.decision} suites. Remove it.")
        context = OracleContext(entry.get("config", {}), suite.options, services, name, list(self._metrics.values()))
        try:
            self.oracle = kind(context)
        except Exception as error:
            raise UsageError(f"the oracle {name} cannot be set up: {error}") from error
        self.judge = self.oracle if isinstance(self.oracle, ModelOracle) else None
        self.advisory = bool(entry.get("advisory")) or bool(self.judge and self.judge.advisory)
        self._is_async = inspect.iscoroutinefunction(self.oracle.check)

    async def ask(self, case: Case, output: Output, log: TrialLog | None, kept: Sequence[Check]) -> object:
        """A verdict in `kept` stands in for a model's on the same prompt. With no `log`, no model may be called."""
        try:
            if self.judge and (fingerprint := self.judge.fingerprint(case, output)):
                reused = self._kept(self.judge, kept, case, output, may_call=log is not None)
                return reused or await self._judged(self.judge, fingerprint, case, output, log)
            if self._is_async:
                return await self.oracle.check(case, output)  # type: ignore[misc]
            return await offload.call(self.oracle.check, case, output)
        except TrialError as error:
            if self.name in str(error) or self.judge:
                raise
            raise TrialError(f"the oracle {self.name}: {error}", error.output) from error
        except (Exception, SystemExit) as error:
            raise TrialError(f"the oracle {self.name} raised {describe(error)}") from error

    def _kept(
        self, judge: ModelOracle, kept: Sequence[Check], case: Case, output: Output, *, may_call: bool
    ) -> Check | None:
        for stored in kept:
            is_own_verdict = stored.oracle == self.name and stored.judge_fingerprint
            if is_own_verdict and (check := judge.reuse(stored, case, output, may_call=may_call)):
                return replace(check, advisory=False)
        return None

    async def _judged(
        self, judge: ModelOracle, fingerprint: str, case: Case, output: Output, log: TrialLog | None
    ) -> Check:
        if log is None:
            raise TrialError(
                f"{self.name} has no verdict for today's rubric, prompt and model, and rescore makes no call. "
                "Use --resume."
            )
        return replace(await judge.judge(case, output, log), judge_fingerprint=fingerprint)

    def read(self, returned: object) -> tuple[Check | None, dict[str, float]]:
        """The check and the values in what the oracle returned. Raises TrialError."""
        if isinstance(returned, Check) and returned.passed in (True, False):
            check = self._completed(returned)
            if not self._metrics:
                return check, {}
            score = {self.name: check.score} if metric_key(self.name) in self._metrics else {}
            return check, self._values(score if check.values is None else check.values)
        if isinstance(returned, Mapping) and self.oracle.declared_metrics(self.name, self.oracle.config) is not None:
            return None, self._values(returned)
        raise TrialError(
            f"the oracle {self.name} must return None, or a Check whose `passed` is True or False, "
            "or the values of the metrics that it declares"
        )

    def _completed(self, check: Check) -> Check:
        try:
            score = float(check.passed if check.score is None else check.score)
        except (TypeError, ValueError):
            score = math.nan
        if not 0 <= score <= 1:
            raise TrialError(
                f"the oracle {self.name} gave the score {check.score!r}, which is not a number from 0 to 1"
            )
        return replace(
            check,
            oracle=self.name,
            category=check.category or self.oracle.category,
            passed=bool(check.passed),
            score=score,
            advisory=self.advisory or bool(check.advisory),
            message=bounded(str(check.message)),
        )

    def _values(self, given: Mapping[str, object]) -> dict[str, float]:
        values = {}
        for name, value in given.items():
            spec = self._metrics.get(metric_key(str(name)))
            if spec is None:
                self._require_declared(str(name))
            elif value is not None:
                values[spec.name] = _number(value, spec)
        return values

    def _require_declared(self, name: str) -> None:
        declared = [spec.name for spec in self.oracle.declared_metrics(self.name, self.oracle.config) or ()]
        if metric_key(name) not in map(metric_key, declared) and not self.oracle.metric_called(name):
            raise TrialError(f'the oracle {self.name} gave a value for "{name}", but declares {listing(declared)}')


def _number(value: object, spec: MetricSpec) -> float:
    if getattr(value, "shape", None) == ():
        value = value.item()  # type: ignore[attr-defined]  # A numpy scalar.
    try:
        number = float(value) if isinstance(value, Real | Decimal) else math.nan
    except (OverflowError, ValueError):
        number = math.inf
    if not math.isfinite(number):
        raise TrialError(
            f"the metric {spec.name} gave {excerpt(repr(value), 60)}. It must give a finite number, a bool or None."
        )
    lowest, highest = max(spec.bounds[0], -_LARGEST_VALUE), min(spec.bounds[1], _LARGEST_VALUE)
    if not lowest <= number <= highest:
        raise TrialError(f"the metric {spec.name} gave {number:g}, outside its range of {lowest:g} to {highest:g}")
    return int(value) if type(value) is int and abs(value) < 2**53 else number
