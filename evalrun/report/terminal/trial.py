"""One case's trials, in full."""

from collections.abc import Iterable, Sequence

from evalrun.base.jsonio import Json, to_text
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Trial
from evalrun.report import failures, steps, wording
from evalrun.report.terminal.screen import TONES, Screen

_TIME_LINE_WIDTH = 16


def print_case(case: Case, trials: Iterable[Trial], screen: Screen) -> None:
    screen.line((f"{case.suite} / {case.id}", "bold cyan"))
    _field("history", list(case.history) or None, screen)
    _field("vars", case.vars, screen)
    for number, turn in enumerate(case.turns, start=1):
        _field(f"turn {number}", turn["input"], screen)
        _field("expected", turn.get("expected") or None, screen, indent=4)
    if not case.turns:
        _field("input", case.input, screen)
        _field("expected", case.expected, screen)
    for trial in trials:
        screen.line()
        _print_trial(trial, screen)
    screen.line()


def _print_trial(trial: Trial, screen: Screen) -> None:
    repeat = f", repeat {trial.repeat}" if trial.repeat else ""
    screen.line((f"{trial.cell}{repeat}: ", "bold"), (trial.status, TONES.get(trial.status, "yellow")))
    figures = [*([f"blame {trial.blame}"] if trial.blame else []), *wording.trial_figures(trial)]
    if figures:
        screen.paragraph((" · ".join(figures), "dim"), indent=2)
    if not trial.scored:
        _field("reason", trial.reason, screen)
    turns = steps.turns_of(trial.output)
    for number, turn in enumerate(turns, start=1):
        screen.paragraph((f"turn {number}: ", "bold cyan"), to_text(turn["input"]), indent=2)
        output = {name: value for name, value in turn.items() if name != "input"}
        _print_outcome(trial, number, output, screen, indent=4)
    # The rest of a session's output repeats its turns.
    _print_outcome(trial, None, {} if turns else trial.output or {}, screen, indent=2)
    _field("values", trial.values or None, screen)
    _field("ran", {key: value for key, value in trial.ran.items() if value} or None, screen)
    _field("trace", trial.trace or None, screen)


def _print_outcome(trial: Trial, turn: int | None, output: Json, screen: Screen, *, indent: int) -> None:
    """The checks and the output of one turn, or of the whole trial."""
    checks = [check for check in trial.checks if check.turn == turn]
    for check in checks:
        _print_check(check, screen, indent)
    for error in trial.check_errors:
        if error.turn == turn:
            screen.paragraph(("! ", "yellow"), f"{error.oracle} could not run: {error.message}", indent=indent)
    for name, value in steps.without_raw_steps(output).items():
        if name == "steps" and (taken := steps.steps_of(output)):
            _print_steps(taken, checks, screen, indent)
        else:
            _field(name, value, screen, indent)


def _print_check(check: Check, screen: Screen, indent: int) -> None:
    mark = ("✓ ", "green") if check.passed else ("✗ ", "red")
    advisory = " (advisory)" if check.advisory else ""
    if failures.is_measure(check):
        mark, advisory = ("● ", "cyan"), ""
    screen.paragraph(mark, f"{check.category or ''} {check.oracle}{advisory} {check.message}".strip(), indent=indent)
    for name, value in steps.other_details(check).items():
        statements = failures.statements(name, value)
        for verdict, holds, text, about in statements:
            aside = "".join(f" · {key} {to_text(item)}" for key, item in about.items() if item not in (None, "", []))
            screen.paragraph((f"{verdict}: ", "green" if holds else "red"), text, (aside, "dim"), indent=indent + 2)
        if not statements:
            _field(name, value, screen, indent + 2)


def _print_steps(taken: Sequence[Json], checks: Sequence[Check], screen: Screen, indent: int) -> None:
    screen.line(" " * indent, ("steps:", "bold"))
    faults, spans = steps.faults_in(taken, checks), steps.time_line(taken)
    for place, (step, span) in enumerate(zip(taken, spans, strict=True)):
        style = "red" if place in faults.failed or place == faults.first_wrong else "cyan"
        bar = _bar(span) if any(spans) else ""
        figures = "".join(f" · {figure}" for figure in steps.step_figures(step))
        wrong = " ← first wrong step" if place == faults.first_wrong else ""
        name = (f"{step['kind']} ", "dim"), (step["name"], "bold"), (figures, "dim"), (wrong, "red")
        screen.line(f"{place + 1:>{indent + 3}} ", (bar, style), *name)
        _field("arguments", to_text(step["arguments"]) if "arguments" in step else None, screen, indent + 6)
        _field("result", steps.result_text(step) if "result" in step else None, screen, indent + 6)
        _field("error", step.get("error"), screen, indent + 6)
    if faults.first_wrong == len(taken):
        screen.line(" " * (indent + 4), ("← an expected call is missing", "red"))


def _bar(span: steps.Span | None) -> str:
    if span is None:
        return "·" * _TIME_LINE_WIDTH + " "
    start = min(round(span.start * _TIME_LINE_WIDTH), _TIME_LINE_WIDTH - 1)
    length = max(round(span.end * _TIME_LINE_WIDTH) - start, 1)
    return ("·" * start + "█" * length).ljust(_TIME_LINE_WIDTH, "·") + " "


def _field(name: str, value: object, screen: Screen, indent: int = 2) -> None:
    if isinstance(value, list) and value:
        screen.line(" " * indent, (f"{name}:", "bold"))
        for item in value:
            screen.paragraph(f"- {to_text(item)}", indent=indent + 2)
    elif value is not None:
        screen.paragraph((f"{name}: ", "bold"), to_text(value), indent=indent)
