"""The record of one case, in one cell, once."""

from typing import Literal

import msgspec

from evalrun.base.jsonio import Json, Record
from evalrun.records.cost import Usage

Status = Literal["passed", "failed", "error", "timeout", "skipped", "measured"]
"""A `measured` trial has values, and no check that could pass or fail."""
SkipReason = Literal["unavailable", "nothingToDecide", "advisory", "notRun", "outraced"]
Stage = Literal["call", "score"]
STATUSES: tuple[Status, ...] = ("passed", "failed", "error", "timeout", "skipped")

Output = Json
"""What the target said. Each driver's page in docs/ lists the keys."""


class CheckSummary(Record, kw_only=True):
    oracle: str = ""
    category: str | None = None
    passed: bool
    score: float | None = None
    """From 0 to 1. Left out, it follows `passed`."""
    advisory: bool = False
    turn: int | None = None
    """In a session, the turn that was judged, from 1."""


class Check(CheckSummary, kw_only=True):
    """An oracle's verdict. The engine fills in `oracle` and `category`."""

    message: str = ""
    field: str | None = None
    """The key of the output that was judged, which reports show beside a failure."""
    found: tuple[str, ...] = ()
    """The terms seen in that field, which reports mark."""
    unwanted: bool = False
    """Whether those terms should not have been there."""
    judge_fingerprint: str | None = msgspec.field(default=None, name="basis")
    """A digest of the model, prompt and inputs behind a verdict, which is reused while they stay the same."""
    values: dict[str, float | None] | None = None
    """By name, for the metrics that the oracle declares."""
    details: Json | None = None
    """Evidence for a reader, such as the claims that a judge found."""

    @property
    def basis(self) -> str | None:
        """The name that released plugins know."""
        return self.judge_fingerprint


class CheckError(Record, kw_only=True):
    """An oracle that could not give its verdict or its values."""

    oracle: str
    category: str | None = None
    """The pass rate that lacks a verdict for this trial; None for a metric or an advisory check."""
    message: str
    turn: int | None = None
    unreported: bool = False
    """The output lacked what the oracle needs."""


class Spending(Record):
    usage: Usage | None = None
    cost_usd: float | None = None
    reused: bool = False
    """It was paid in an earlier run."""


class TrialSummary(Record, kw_only=True):
    """All that analysis needs. Its size does not depend on the size of the reply."""

    suite: str
    cell: str
    case: str
    repeat: int
    status: Status
    skip_reason: SkipReason | None = None
    score: float | None = None
    reason: str | None = None
    failed_stage: Stage | None = None
    """Where an error or a timeout arose. After one in `score`, the other checks and values still count."""
    blame: str | None = None
    checks: tuple[CheckSummary, ...] = ()
    check_errors: tuple[CheckError, ...] = ()
    values: dict[str, int | float] = {}
    """By metric. The pass rates and the score are not repeated here."""
    facts: Json | None = None
    """The few values that the driver's metrics are made from.

    `evalrun calibrate` reads two of them: `model`, and `samples`, a [probability, truth] for each question.
    """
    ran: Json = {}
    duration_ms: float | None = None
    first_token_ms: float | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    model_calls: int | None = None
    effort: int | None = None
    judge: Spending | None = None
    retries: int = 0
    """How often a request to the target was sent again, which may have repeated its side effects."""
    cached: bool = False
    reused: bool = False

    @property
    def checked(self) -> bool:
        return self.status in ("passed", "failed")

    @property
    def scored(self) -> bool:
        return self.status in ("passed", "failed", "measured")

    @property
    def errored(self) -> bool:
        return self.status in ("error", "timeout")

    @property
    def was_tried(self) -> bool:
        """False for a skip that only holds the place of a trial that the run never came to."""
        return self.skip_reason not in ("unavailable", "notRun", "outraced")


class Trial(TrialSummary, kw_only=True):
    checks: tuple[Check, ...] = ()
    output: Output | None = None
    trace: list[Json] = []
    redacted: bool = False
    """A secret was taken out of the output, so scoring it again would not be scoring what the target said."""
    fingerprint: str | None = None
    """A digest of all that was asked. Set only when the target gave a decision that can be scored again."""

    @property
    def awaits_scoring(self) -> bool:
        return self.skip_reason == "notRun" and self.fingerprint is not None
