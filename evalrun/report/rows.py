"""A flat row for each trial, for a DataFrame."""

from collections.abc import Container, Iterator

from evalrun.analysis.contrasts import flat_settings
from evalrun.analysis.values import stage_rates, trial_values
from evalrun.base.jsonio import Json
from evalrun.records.run import Results
from evalrun.records.suite import Case
from evalrun.records.trial import Trial


def trial_rows(results: Results) -> Iterator[Json]:
    for suite in results.run.suites:
        cases, stages = {case.id: case for case in results.layout.cases[suite.id]}, stage_rates(suite.metrics)
        no_values = {spec.name: None for spec in suite.metrics if spec.per_case and spec.name != "score"}
        for cell in results.run.cells_of(suite):
            settings = flat_settings(cell)
            for trial in results.trials(cell):
                row = _own_columns(trial, cases[trial.case]) | settings
                values = no_values | trial_values(trial, stages)
                values.pop("score", None)
                yield row | {column_for(name, row): value for name, value in values.items()}


def column_for(metric: str, taken: Container[str]) -> str:
    """A metric's column has its name, unless another column does."""
    return f"values.{metric}" if metric in taken else metric


def _own_columns(trial: Trial, case: Case) -> Json:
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
        "answer": (trial.output or {}).get("answer"),
        "tags": list(case.tags),
        "group": case.group,
        "model": trial.ran.get("model"),
        "durationMs": trial.duration_ms,
        "firstTokenMs": trial.first_token_ms,
        "inputTokens": trial.usage and trial.usage.input_tokens,
        "outputTokens": trial.usage and trial.usage.output_tokens,
        "costUsd": trial.cost_usd,
    }
