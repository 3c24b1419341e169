"""What the page keeps of a trial."""

from collections.abc import Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.trial import Check, Trial
from evalrun.report.html.marks import marked


def note(trial: Trial, columns: Sequence[MetricSpec]) -> str:
    """What the grid says beside the status."""
    if trial.status != "measured":
        return trial.reason or ""
    shown = [spec for spec in columns if spec.name in trial.values]
    return " · ".join(f"{spec.label} {_value(trial, spec)}" for spec in shown)


def _value(trial: Trial, spec: MetricSpec) -> str:
    """One trial's count of something needs no decimals."""
    value = trial.values[spec.name]
    return show_value(value, "count" if spec.unit == "number" and value == int(value) else spec.unit)


def facts(trial: Trial, specs: Mapping[str, MetricSpec]) -> Json:
    """The part that is never shortened."""
    declared = [specs[name] for name in trial.values if name in specs]
    return {
        "figures": _figures(trial),
        "values": [[spec.label, _value(trial, spec)] for spec in declared],
        "checks": [_check(check) for check in trial.checks],
    }


def texts(trial: Trial, *, whole_words: bool) -> Json:
    """The part that may be large. `messages` and `details` have an item for each check."""
    return {
        "output": _marked_output(trial, whole_words=whole_words),
        "messages": [_message(check) for check in trial.checks],
        "details": [check.details for check in trial.checks],
        "reason": None if trial.scored else trial.reason or trial.skip_reason,
        "ran": {key: value for key, value in trial.ran.items() if value},
        "trace": trial.trace,
    }


def _marked_output(trial: Trial, *, whole_words: bool) -> Json:
    output = {
        field: marked(value, [check for check in trial.checks if check.field == field], whole_words=whole_words)
        for field, value in (trial.output or {}).items()
    }
    if trial.output and _context_repeats_passages(trial.output):
        # The checks read `context`, and the page shows only `passages`.
        context = iter(output.pop("context"))
        output["passages"] = [
            passage if passage["text"] is None else passage | {"text": next(context)} for passage in output["passages"]
        ]
    return output


def _context_repeats_passages(output: Json) -> bool:
    passages = output.get("passages")
    if not isinstance(passages, list) or not all(isinstance(one, dict) and "text" in one for one in passages):
        return False
    return output.get("context") == [passage["text"] for passage in passages if passage["text"] is not None]


def _message(check: Check) -> str:
    if check.message or not check.found:
        return check.message
    return "found " + ", ".join(f'"{term}"' for term in check.found)


def _check(check: Check) -> list[object]:
    return [check.oracle, check.category, check.passed, check.advisory]


def _figures(trial: Trial) -> list[str]:
    figures = [] if trial.score is None else [f"score {trial.score:.3g}"]
    if trial.duration_ms is not None:
        figures.append(show_value(trial.duration_ms, "ms"))
    if trial.first_token_ms is not None:
        figures.append(f"first token after {show_value(trial.first_token_ms, 'ms')}")
    if trial.usage:
        figures.append(f"{trial.usage.input_tokens:,} tokens in, {trial.usage.output_tokens:,} out")
    if trial.cost_usd is not None:
        figures.append(show_value(trial.cost_usd, "usd"))
    if trial.judge and trial.judge.cost_usd is not None:
        figures.append(f"judge {show_value(trial.judge.cost_usd, 'usd')}")
    return figures + [mark for mark, holds in (("cached", trial.cached), ("reused", trial.reused)) if holds]
