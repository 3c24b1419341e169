"""Puts a decision before its oracles, and turns their checks into a status and a score."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from evalrun.base.errors import TrialError, UsageError, describe
from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact
from evalrun.contracts.driver import Driver
from evalrun.contracts.oracle import ModelOracle, Oracle, OracleContext
from evalrun.contracts.services import Services
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Check, Output, Trial
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

_LONGEST_MESSAGE = 1000


def bounded(message: str) -> str:
    """Reasons are held in memory for every trial, so they may not grow with a reply."""
    return message if len(message) <= _LONGEST_MESSAGE else redact(message)[: _LONGEST_MESSAGE - 1] + "…"


@dataclass(slots=True)
class _Weighted:
    oracle: Oracle
    weight: float
    advisory: bool
    is_async: bool
    judge: ModelOracle | None


class Scorer:
    """The oracles of one cell."""

    def __init__(self, suite: Suite, cell: Cell, driver: Driver, services: Services, ignored: Sequence[str]) -> None:
        self._suite, self._cell, self._driver = suite, cell, driver
        skipped = {*ignored, *suite.options["ignoreChecks"]}
        entries = [entry for entry in self._entries() if entry["type"] not in skipped]
        self._oracles = [self._build(entry, services) for entry in entries]

    def _entries(self) -> list[Json]:
        """The driver's, then the suite's, then the cell's. Naming a type again replaces the earlier entry."""
        entries: list[Json] = [{"type": name} for name in self._driver.oracles]
        for written in (self._suite.options["oracles"], self._cell.oracles):
            types = {entry["type"] for entry in written}
            entries = [*(entry for entry in entries if entry["type"] not in types), *written]
        return entries

    def _build(self, entry: Json, services: Services) -> _Weighted:
        name, options = entry["type"], self._suite.options
        kind: type[Oracle] = services.registry.get("oracle", name)
        if kind.decisions and self._suite.decision not in kind.decisions:
            raise UsageError(f"the oracle {name} cannot judge {self._suite.decision} suites. Remove it.")
        try:
            oracle = kind(OracleContext(entry.get("config", {}), options, services))
        except Exception as error:
            raise UsageError(f"the oracle {name} cannot be set up: {error}") from error
        weight = entry.get("weight", options["scoringWeights"].get(name, self._driver.oracles.get(name, 1.0)))
        judge = oracle if isinstance(oracle, ModelOracle) else None
        return _Weighted(oracle, weight, entry.get("advisory", False), inspect.iscoroutinefunction(oracle.check), judge)

    def require_models(self) -> None:
        for entry in self._oracles:
            if entry.judge:
                entry.judge.require(self._suite.cases)

    async def score(
        self, trial: Trial, case: Case, output: Output, log: TrialLog | None, kept: Sequence[Check]
    ) -> None:
        """Raises TrialError. A verdict in `kept` stands in for a model's while its basis is unchanged.

        With no `log`, no model may be called.
        """
        trial.facts = self._driver.interpret(self._suite, self._cell, case, output)
        checks, binding = [], []
        for entry in self._oracles:
            try:
                if entry.judge:
                    check = await _judged(entry.judge, case, output, log, kept)
                elif entry.is_async:
                    check = await entry.oracle.check(case, output)  # type: ignore[misc]
                else:
                    check = await offload.call(entry.oracle.check, case, output)
            except TrialError:
                raise
            except (Exception, SystemExit) as error:
                raise TrialError(f"the oracle {entry.oracle.name} raised {describe(error)}") from error
            if check is not None:
                checks.append(check := _completed(check, entry))
                if not check.advisory:
                    binding.append((check, entry.weight))
        trial.checks = tuple(checks)
        if not binding:
            trial.status, trial.skip_reason, trial.reason = "skipped", "advisory", "no binding check applies"
            return
        weights = math.fsum(weight for _, weight in binding)
        weighted = ((check.score or 0.0) * (weight if weights else 1) for check, weight in binding)
        trial.score = math.fsum(weighted) / (weights or len(binding))
        failed = [check for check, _ in binding if not check.passed]
        trial.status = "failed" if failed else "passed"
        if failed:
            trial.reason = bounded("; ".join(f"{check.oracle}: {check.message or 'failed'}" for check in failed))
            trial.blame = self._driver.blame(self._suite, case, output, checks)


async def _judged(
    oracle: ModelOracle, case: Case, output: Output, log: TrialLog | None, kept: Sequence[Check]
) -> Check | None:
    if (basis := oracle.basis(case)) is None:
        return None
    for check in kept:
        if (check.oracle, check.basis) == (oracle.name, basis):
            return replace(check, advisory=False)
    if log is None:
        raise TrialError(f"{oracle.name} has no verdict on today's rubric, and rescore makes no call. Use --resume.")
    return replace(await oracle.judge(case, output, log), basis=basis)


def _completed(check: object, entry: _Weighted) -> Check:
    name = entry.oracle.name
    if not isinstance(check, Check) or check.passed not in (True, False):
        raise TrialError(f"the oracle {name} must return None, or a Check whose `passed` is True or False")
    try:
        score = float(check.passed if check.score is None else check.score)
    except (TypeError, ValueError):
        score = math.nan
    if not 0 <= score <= 1:
        raise TrialError(f"the oracle {name} gave the score {check.score!r}, which is not a number from 0 to 1")
    return replace(
        check,
        oracle=name,
        category=check.category or entry.oracle.category,
        passed=bool(check.passed),
        score=score,
        advisory=bool(check.advisory or entry.advisory),
        message=bounded(str(check.message)),
    )
