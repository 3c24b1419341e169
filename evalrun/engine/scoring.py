"""Puts an output before its oracles, and turns what they say into a status, a score and values."""

import math
from collections.abc import Sequence

from evalrun.contracts.driver import Driver
from evalrun.contracts.services import Services
from evalrun.engine.oracles import bounded, cell_oracles
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Check, Output, Trial
from evalrun.runtime.log import TrialLog


class Scorer:
    """The oracles of one cell."""

    def __init__(self, suite: Suite, cell: Cell, driver: Driver, services: Services, ignored: Sequence[str]) -> None:
        self._suite, self._cell, self._driver = suite, cell, driver
        self._oracles = cell_oracles(suite, cell, driver, services, ignored)
        self.has_judge = any(oracle.judge for oracle in self._oracles)
        gated = [name for gate in (cell.gate, *suite.tag_gates.values()) for name in gate]
        self._asked_for = {*suite.columns, suite.objective, *gated}

    def require_models(self) -> None:
        for oracle in self._oracles:
            if oracle.judge:
                oracle.judge.require(self._suite.cases)

    async def score(
        self, trial: Trial, case: Case, output: Output, log: TrialLog | None, kept: Sequence[Check]
    ) -> None:
        """Raises TrialError. See `CellOracle.ask` for `log` and `kept`."""
        trial.facts = self._driver.interpret(self._suite, self._cell, case, output)
        checks: list[Check] = []
        binding: list[tuple[Check, float]] = []
        values: dict[str, float] = {}
        measured = False
        for oracle in self._oracles:
            returned = await oracle.ask(case, output, log, kept)
            if returned is None:
                continue
            check, own_values = oracle.read(returned)
            values.update(own_values)
            # The score of an advisory check is no measurement until someone asks for it.
            measured = measured or check is None or bool(check.values)
            if check:
                checks.append(check)
                if not check.advisory:
                    binding.append((check, oracle.weight))
        trial.checks = tuple(checks)
        trial.values = self._driver.values(case, trial) | values
        if binding:
            self._pass_or_fail(trial, case, output, binding)
        elif measured or not self._asked_for.isdisjoint(trial.values):
            trial.status = "measured"
        else:
            trial.status, trial.skip_reason, trial.reason = "skipped", "advisory", "no binding check applies"

    def _pass_or_fail(self, trial: Trial, case: Case, output: Output, binding: list[tuple[Check, float]]) -> None:
        if not any(weight for _, weight in binding):
            binding = [(check, 1.0) for check, _ in binding]
        weighted = math.fsum((check.score or 0.0) * weight for check, weight in binding)
        trial.score = weighted / math.fsum(weight for _, weight in binding)
        failed = [check for check, _ in binding if not check.passed]
        trial.status = "failed" if failed else "passed"
        if failed:
            trial.reason = bounded("; ".join(f"{check.oracle}: {check.message or 'failed'}" for check in failed))
            trial.blame = self._driver.blame(self._suite, case, output, trial.checks)
