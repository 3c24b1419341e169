"""One case's trials, in full."""

from collections.abc import Iterable

from evalrun.base.jsonio import to_text
from evalrun.records.metrics import show_value
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report.terminal.screen import Screen

_STATUS_STYLES = {"passed": "green", "failed": "red", "skipped": "dim"}


def print_case(case: Case, trials: Iterable[Trial], screen: Screen) -> None:
    screen.line((f"{case.suite} / {case.id}", "bold cyan"))
    _field("history", list(case.history) or None, screen)
    _field("input", case.input, screen)
    _field("vars", case.vars, screen)
    _field("expected", case.expected, screen)
    for trial in trials:
        screen.line()
        _print_trial(trial, screen)
    screen.line()


def _print_trial(trial: Trial, screen: Screen) -> None:
    repeat = f", repeat {trial.repeat}" if trial.repeat else ""
    screen.line((f"{trial.cell}{repeat}: ", "bold"), (trial.status, _STATUS_STYLES.get(trial.status, "yellow")))
    figures = {
        "score": trial.score,
        "blame": trial.blame,
        "latency": trial.duration_ms and show_value(trial.duration_ms, "ms"),
        "first token": trial.first_token_ms and show_value(trial.first_token_ms, "ms"),
        "usage": trial.usage,
        "costUsd": trial.cost_usd,
        "judge": trial.judge,
        "cached": trial.cached or None,
        "reused": trial.reused or None,
    }
    if line := " · ".join(f"{name} {to_text(value)}" for name, value in figures.items() if value is not None):
        screen.paragraph((line, "dim"), indent=2)
    if not trial.scored:
        _field("reason", trial.reason, screen)
    for check in trial.checks:
        advisory = " (advisory)" if check.advisory else ""
        mark = ("✓ ", "green") if check.passed else ("✗ ", "red")
        screen.paragraph(mark, f"{check.category} {check.oracle}{advisory} {check.message}", indent=2)
        for name, value in (check.details or {}).items():
            _field(name, value, screen)
    _field("values", trial.values or None, screen)
    for name, value in (trial.output or {}).items():
        _field(name, value, screen)
    _field("ran", {key: value for key, value in trial.ran.items() if value} or None, screen)
    _field("trace", trial.trace or None, screen)


def _field(name: str, value: object, screen: Screen) -> None:
    if isinstance(value, list) and value:
        screen.line((f"  {name}:", "bold"))
        for item in value:
            screen.paragraph(f"- {to_text(item)}", indent=4)
    elif value is not None:
        screen.paragraph((f"{name}: ", "bold"), to_text(value), indent=2)
