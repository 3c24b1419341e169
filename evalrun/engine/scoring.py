"""The second stage of a trial: its output before the cell's oracles, and what they say as a status and values."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

from msgspec.structs import replace

from evalrun.base.errors import NothingToDecide, TrialError, Unreported, UsageError, describe, listing
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt
from evalrun.contracts.driver import Driver
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.engine.calling import bounded, spoil
from evalrun.engine.services import RunServices
from evalrun.loading.metrics import entry_name
from evalrun.records.cell_config import CellConfig
from evalrun.records.metrics import MetricSpec, metric_key
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Check, CheckError, Output, Spending, Stage, Trial
from evalrun.runtime.log import TrialLog

_NO_PINS = CellConfig()
_UNUSED_LOG = TrialLog(_NO_PINS)
# Sums of squares must stay finite. Code often gives the largest float for "no result".
_LARGEST_VALUE = 1e100

Turns = Mapping[int | None, tuple[Case, Output]]
"""What the oracles judge: a session's turns by number, or else the one case under None."""


class Scorer:
    """Scores the outputs of one cell, be they fresh or stored."""

    def __init__(self, suite: Suite, cell: Cell, driver: Driver, services: RunServices) -> None:
        """Raises UsageError."""
        self._suite, self._cell, self._driver = suite, cell, driver
        entries = _oracle_entries(suite, cell, driver, services.options.ignore_checks)
        self._entries = [_Entry(entry, suite, driver, services) for entry in entries]
        self.oracles = [entry.shared for entry in self._entries]
        self._judges = [oracle.judge for oracle in self.oracles if oracle.judge]
        self._are_all_inline = all(oracle.is_inline for oracle in self.oracles)
        self._weights = {entry.name: entry.weight for entry in self._entries}
        self._totals = {spec.name for spec in suite.metrics if spec.adds_up}
        gated = [name for gate in (cell.gate, *suite.tag_gates.values()) for name in gate]
        self._asked_for = {*suite.columns, suite.objective, *gated}

    def require_models(self) -> None:
        for judge in self._judges:
            judge.require([turn for case in self._suite.cases for turn in case.by_turn()])

    def is_brief(self, case: Case) -> bool:
        """Whether it takes only evalrun's own checks, with nothing to wait for."""
        return self._are_all_inline and not (self._judges and self._needs_model(case))

    def _needs_model(self, case: Case) -> bool:
        return any(judge.may_judge(turn) for turn in case.by_turn() for judge in self._judges)

    async def score(self, case: Case, trial: Trial) -> Trial:
        """Completes a trial that awaits scoring. It never raises, but can be cancelled."""
        earlier = trial.checks
        trial.skip_reason = trial.failed_stage = trial.reason = trial.score = trial.blame = trial.facts = None
        trial.checks, trial.check_errors, trial.values = (), (), {}
        output = trial.output or {}
        log = TrialLog(_NO_PINS, trial.repeat) if self._judges else _UNUSED_LOG
        stage: Stage = "call"  # An output that its own driver cannot read is the call's fault.
        try:
            session = self._driver.session_turns(case, output)
            turns: Turns = dict(enumerate(session, 1)) if session else {None: (case, output)}
            facts = {turn: self._driver.interpret(self._suite, self._cell, *turns[turn]) for turn in turns}
            trial.facts = next(filter(None, facts.values()), None) if session else facts[None]
            stage = "score"
            has_measurement = await self._ask_oracles(trial, turns, log, earlier)
            own_values = self._session_values(trial, turns, facts) if session else self._driver.values(case, trial)
            trial.values = own_values | trial.values
            self._decide(trial, turns, has_measurement=has_measurement)
        except NothingToDecide as why:
            trial.skip_reason, trial.reason, trial.duration_ms = "nothingToDecide", str(why), None
            trial.checks, trial.values = (), {}
        except (Exception, SystemExit) as error:
            spoil(trial, stage, describe(error))
            trial.score = None
        if log.trace:
            trial.trace = [*trial.trace, *log.trace]
            # With no reply there is nothing to pay, which is not the same as a reply at an unknown price.
            trial.judge = Spending(usage=log.usage, cost_usd=log.cost_usd if log.model_calls else 0.0)
        return trial

    async def _ask_oracles(self, trial: Trial, turns: Turns, log: TrialLog, earlier: Sequence[Check]) -> bool:
        """Fills in the checks, their errors and the values. True when an oracle gave values of its own."""
        checks: list[Check] = []
        errors: list[CheckError] = []
        values: dict[str, list[float]] = defaultdict(list)
        has_measurement = False
        for turn, (case, output) in turns.items():
            for entry in self._entries:
                try:
                    returned = await entry.shared.ask(case, output, log, earlier)
                    if returned is None:
                        continue
                    check, own_values = entry.read(returned, turn)
                except NothingToDecide:
                    raise
                except (Exception, SystemExit) as error:
                    errors.append(entry.error(error, turn))
                    continue
                if check:
                    checks.append(check)
                for name, value in own_values.items():
                    values[name].append(value)
                # The score of an advisory check is no measurement until someone asks for it.
                if not entry.is_aside and (check is None or check.values):
                    has_measurement = True
        trial.checks, trial.check_errors = tuple(checks), tuple(errors)
        for name, by_turn in values.items():
            trial.values[name] = sum(by_turn) if name in self._totals else _mean(by_turn)
        if errors:
            # In a session, a mean over the other turns would pass for the whole.
            spoiled = {error.oracle for error in errors}
            for spec in self._suite.metrics:
                if spec.oracle in spoiled:
                    trial.values.pop(spec.name, None)
        return has_measurement

    def _session_values(self, trial: Trial, turns: Turns, facts: Mapping[int | None, Json | None]) -> dict[str, float]:
        """The driver's values, as means over the turns that have them."""
        values: dict[str, list[float]] = defaultdict(list)
        for turn, (case, _) in turns.items():
            checks = tuple(check for check in trial.checks if check.turn == turn)
            for name, value in self._driver.values(case, replace(trial, checks=checks, facts=facts[turn])).items():
                values[name].append(value)
        return {name: _mean(by_turn) for name, by_turn in values.items()}

    def _decide(self, trial: Trial, turns: Turns, *, has_measurement: bool) -> None:
        binding = [check for check in trial.checks if not check.advisory]
        failed = [check for check in binding if not check.passed]
        if trial.check_errors:
            turn = trial.check_errors[0].turn
            errors = [error for error in trial.check_errors if error.turn == turn]
            spoil(trial, "score", _in_turn(turn, _each_cause_once(errors)))
        elif failed:
            turn = failed[0].turn
            checks = [check for check in trial.checks if check.turn == turn]
            messages = dict.fromkeys(_failure(check) for check in failed if check.turn == turn)
            trial.status, trial.score = "failed", self._weighted_score(binding)
            trial.reason = bounded(_in_turn(turn, "; ".join(messages)))
            trial.blame = self._driver.blame(self._suite, *turns[turn], checks)
        elif binding:
            trial.status, trial.score = "passed", self._weighted_score(binding)
        elif has_measurement or not self._asked_for.isdisjoint(trial.values):
            trial.status = "measured"
        else:
            trial.skip_reason, trial.reason = "advisory", "no binding check applies"

    def _weighted_score(self, checks: Sequence[Check]) -> float:
        weights = [self._weights[check.oracle] for check in checks]
        if not any(weights):
            weights = [1.0] * len(checks)
        total = math.fsum((check.score or 0.0) * weight for check, weight in zip(checks, weights, strict=True))
        return total / math.fsum(weights)


def _each_cause_once(errors: Sequence[CheckError]) -> str:
    """Every check that needs a missing field opens with the same sentence, so the first speaks for them all."""
    by_cause: dict[str, str] = {}
    for error in errors:
        cause = error.message.partition(". ")[0] if error.unreported else error.message
        by_cause.setdefault(cause, error.message)
    *earlier, last = by_cause.values()
    return "; ".join([*(message.removesuffix(".") for message in earlier), last])


def _failure(check: Check) -> str:
    return f"{check.oracle}: {check.message or 'failed'}"


def _in_turn(turn: int | None, message: str) -> str:
    return message if turn is None else f"turn {turn}: {message}"


def _mean(values: Sequence[float]) -> float:
    """A lone count stays a whole number."""
    return values[0] if len(values) == 1 else math.fsum(values) / len(values)


def _oracle_entries(suite: Suite, cell: Cell, driver: Driver, ignored: Sequence[str]) -> list[Json]:
    """The driver's, then the suite's, then the cell's, then those that only a metric needs."""
    idle = set(suite.idle_oracles) - {spec.oracle for spec in suite.metrics}
    entries: list[Json] = [{"type": name, "fromDriver": True} for name in driver.oracles if name not in idle]
    for written in (suite.options["oracles"], cell.oracles):
        replaced = set(map(entry_name, written))
        entries = [entry for entry in entries if entry_name(entry) not in replaced]
        entries += written
    present = set(map(entry_name, entries))
    needed = dict.fromkeys(spec.oracle for spec in suite.metrics if spec.on_demand and spec.oracle not in present)
    entries += [{"type": name, "advisory": True} for name in needed]
    skipped = {*ignored, *suite.options["ignoreChecks"]}
    return [entry for entry in entries if entry["type"] not in skipped and entry_name(entry) not in skipped]


class _Entry:
    """An oracle as one cell uses it. It holds what the oracle returns to the contract."""

    def __init__(self, entry: Json, suite: Suite, driver: Driver, services: RunServices) -> None:
        self.name = name = entry_name(entry)
        self.weight = entry.get("weight", suite.options["scoringWeights"].get(name, driver.oracles.get(name, 1.0)))
        self._metrics = {metric_key(spec.name): spec for spec in suite.metrics if spec.oracle == name}
        specs = self._metrics.values()
        self.is_aside = bool(specs) and all(spec.on_demand and not spec.quality for spec in specs)
        """It gives only such figures as a size, which make no trial a measured one unless someone asks for them."""
        kind: type[Oracle] = services.registry.get("oracle", entry["type"], prefer_default="fromDriver" in entry)
        if kind.decisions and suite.decision not in kind.decisions:
            raise UsageError(f"the oracle {name} cannot judge {suite.decision} suites. Remove it.")
        context = OracleContext(entry.get("config", {}), suite.options, services, name, list(self._metrics.values()))
        self.shared = services.oracles.get(kind, context)
        self.oracle = self.shared.oracle
        self.advisory = bool(entry.get("advisory")) or bool(self.shared.judge and self.shared.judge.advisory)

    def error(self, error: BaseException, turn: int | None) -> CheckError:
        if not isinstance(error, TrialError):
            message = f"the oracle {self.name} raised {describe(error)}"
        elif self.name in str(error) or self.shared.judge:
            message = str(error)
        else:
            message = f"the oracle {self.name}: {error}"
        return CheckError(
            oracle=self.name,
            category=None if self.advisory else self.oracle.category or None,
            message=bounded(message),
            turn=turn,
            unreported=isinstance(error, Unreported),
        )

    def read(self, returned: object, turn: int | None) -> tuple[Check | None, dict[str, float]]:
        """The check and the values in what the oracle returned. Raises TrialError."""
        if isinstance(returned, Check) and returned.passed in (True, False):
            check = self._completed(returned, turn)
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

    def _completed(self, check: Check, turn: int | None) -> Check:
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
            values=check.values and {name: _storable(value) for name, value in check.values.items()},
            turn=turn,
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


def _storable(value: Any) -> Any:
    """A stored `true` could not be read back as a number."""
    if getattr(value, "shape", None) == ():
        value = value.item()  # A numpy scalar.
    return float(value) if isinstance(value, bool) else value


def _number(value: object, spec: MetricSpec) -> float:
    value = _storable(value)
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
