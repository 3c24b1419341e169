"""What to say of a trial's checks: their messages, the output that they judged, and their evidence."""

from typing import Any, NamedTuple

from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.records.run import SuiteSummary
from evalrun.records.trial import Check, Trial
from evalrun.report.steps import describe_calls, turns_of


def failed_checks(trial: Trial) -> list[Check]:
    return [check for check in trial.checks if not check.passed and not check.advisory]


def message_of(check: Check, suite: SuiteSummary) -> str:
    """A built-in check's message speaks for itself; that of an oracle which the suite added needs its name."""
    message = check.message or check.oracle
    if check.message and any(spec.oracle == check.oracle and not spec.on_demand for spec in suite.metrics):
        message = f"{check.oracle}: {message}"
    return f"turn {check.turn}: {message}" if check.turn else message


def judged_output(trial: Trial, check: Check) -> Json:
    """The output, or in a session that of the check's turn."""
    turns = turns_of(trial.output)
    if check.turn and check.turn <= len(turns):
        return turns[check.turn - 1]
    return trial.output or {}


def obtained(trial: Trial, check: Check, length: int) -> str | None:
    """What stood in the field that the check judged, starting near an unwanted term if there is one."""
    output = judged_output(trial, check)
    value = output.get(check.field or "")
    if value is None:
        return None
    if check.field == "steps" and (calls := describe_calls(output)):
        text = calls
    elif isinstance(value, list):
        text = " | ".join(map(to_text, value))
    else:
        text = to_text(value)
    at = text.lower().find(check.found[0].lower()) if check.found and check.unwanted else 0
    if at > length // 2:
        text = f"…{text[at - length // 3 :]}"
    return excerpt(text, length) or "(nothing)"


def is_measure(check: Check) -> bool:
    """Whether it is the built-in `completeness`: a share, for which falling short of the whole is no failure."""
    return check.advisory and check.oracle == "completeness" and "answerWords" in (check.values or {})


class Statement(NamedTuple):
    verdict: str
    holds: bool
    text: str
    about: Json
    """Whatever else the check says of it."""


def statements(name: str, value: object) -> list[Statement]:
    """One of a check's details as sentences with their verdicts. Empty for a detail of any other shape."""
    if not isinstance(value, list):
        return []
    try:
        return [_statement(name, item) for item in value]
    except (KeyError, TypeError, ValueError):
        return []


def _statement(name: str, item: Any) -> Statement:
    if name == "missedEvidence":
        return Statement("not retrieved", False, to_text(item), {})
    about = dict(item)
    text = str(about.pop("claim" if name == "claims" else "text"))
    if name == "parts":
        return Statement("contradicted" if about.pop("contradicted", False) else "incomplete", False, text, about)
    if "fault" in about:
        return Statement("wrongly cited", False, text, about)
    holds = name != "unsupported" and bool(about.pop("supported"))
    return Statement("supported" if holds else "unsupported", holds, text, about)
