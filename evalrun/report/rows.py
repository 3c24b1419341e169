"""A flat row for each trial, for a CSV file or a DataFrame. The two differ only in the order of their columns."""

from collections.abc import Iterator

from evalrun.analysis.contrasts import flat_settings
from evalrun.analysis.values import stage_rates, trial_values
from evalrun.base.jsonio import Json
from evalrun.records.run import Results, Run
from evalrun.records.suite import Case
from evalrun.records.trial import Trial

# The columns that stand before the metrics. Programs know them by name and place, so any new one goes last.
_FIRST = ("suite", "cell", "case", "repeat", "status", "score", "reason", "blame", "input", "answer")
_CSV = (
    *(*_FIRST, "output", "model", "durationMs", "inputTokens", "outputTokens", "costUsd"),
    *("cached", "reused", "firstTokenMs", "tags"),
)
_FRAME = (*_FIRST, "tags", "group", "model", "durationMs", "firstTokenMs", "inputTokens", "outputTokens", "costUsd")


def csv_columns(run: Run) -> list[str]:
    settings = {name: None for cell in run.cells for name in flat_settings(cell)}
    return list(_row(dict.fromkeys(_CSV), _no_values(run), {"group": None} | settings))


def csv_rows(results: Results) -> Iterator[Json]:
    for facts, settings, values in _parts(results):
        first = {name: facts[name] for name in _CSV}
        first["tags"] = ", ".join(facts["tags"]) or None
        yield _row(first, values, settings | facts)


def frame_rows(results: Results) -> Iterator[Json]:
    for facts, settings, values in _parts(results):
        first = {name: facts[name] for name in _FRAME}
        yield _row(first | settings, values, facts)


def _row(first: Json, values: Json, last: Json) -> Json:
    """A metric's column has its name, unless one before it does."""
    row = dict(first)
    for name, value in values.items():
        row[f"values.{name}" if name in first else name] = value
    for name, value in last.items():
        row.setdefault(name, value)
    return row


def _no_values(run: Run) -> Json:
    """The metrics' columns. Those that evalrun adds by itself go last, so that they move none of the user's."""
    specs = [spec for suite in run.suites for spec in suite.metrics]
    specs.sort(key=lambda spec: spec.automatic)
    return {spec.name: None for spec in specs if spec.per_case and spec.name != "score"}


def _parts(results: Results) -> Iterator[tuple[Json, Json, Json]]:
    """Of each trial: its own facts, its cell's settings, and its values."""
    no_values = _no_values(results.run)
    for suite in results.run.suites:
        cases = {case.id: case for case in results.layout.cases[suite.id]}
        stages = stage_rates(suite.metrics)
        for cell in results.run.cells_of(suite):
            settings = flat_settings(cell)
            for trial in results.trials(cell):
                values = no_values | trial_values(trial, stages)
                values.pop("score", None)
                yield _facts(trial, cases[trial.case]), settings, values


def _facts(trial: Trial, case: Case) -> Json:
    output = dict(trial.output or {})
    answer = output.pop("answer", None)
    return {
        "suite": trial.suite,
        "cell": trial.cell,
        "case": trial.case,
        "repeat": trial.repeat,
        "status": trial.status,
        "score": trial.score,
        "reason": trial.reason,
        "blame": trial.blame,
        "input": case.headline or case.input,
        "answer": answer,
        "output": output or None,
        "tags": list(case.tags),
        "group": case.group,
        "model": trial.ran.get("model"),
        "durationMs": trial.duration_ms,
        "firstTokenMs": trial.first_token_ms,
        "inputTokens": trial.usage and trial.usage.input_tokens,
        "outputTokens": trial.usage and trial.usage.output_tokens,
        "costUsd": trial.cost_usd,
        "cached": trial.cached,
        "reused": trial.reused,
    }
