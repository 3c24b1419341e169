"""Recognises a source, and sees to it that the suite made from it runs as it stands."""

from collections.abc import Callable

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import Json
from evalrun.base.text import plural
from evalrun.importers.beir import read_beir
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.promptfoo import read_promptfoo
from evalrun.importers.routing_log import RoutingSuite, read_chat_log
from evalrun.importers.samples import read_samples
from evalrun.importers.source import Source
from evalrun.importers.traces import TraceSuite, read_traces
from evalrun.importers.wikipedia import read_hotpotqa, read_squad
from evalrun.loading.cell_values import flattened
from evalrun.scoring.reference.length import is_long

# Each gives None for a source of another kind. The first that knows it reads it.
_READERS: tuple[Callable[[Source], NewSuite | None], ...] = (
    read_traces,
    read_beir,
    read_hotpotqa,
    read_squad,
    read_promptfoo,
    read_chat_log,
    read_samples,
)
_KNOWN = (
    "Import reads SQuAD, HotpotQA, a BEIR folder, ragas and DeepEval data sets, promptfoo tests, chat logs, "
    "and traces in OTLP JSON."
)

_RECORDED_TAG = "recorded"
_FIRST_GROUNDEDNESS_GATE = 0.7
# By key of `expected`, its oracle, and the field of an output that this reads.
_NEEDS = {
    "answer": ("reference-answer", "answer"),
    "evidence": ("evidence-recall", "context"),
    "tools": ("tool-calls", "steps"),
}
_ANSWER_KEYS = {"answer", "answerMustMention", "answerMustNotContain", "unanswerable", "rubric"}


def import_suite(source: Source) -> NewSuite:
    """Raises UsageError."""
    suite = _read(source)
    if not suite.cases:
        raise UsageError(f"{source.name}: holds no case that can be imported.", *suite.losses())
    suite.keys = {"title": f"{source.path.absolute().name} ({suite.kind})"} | suite.keys
    if isinstance(suite, RoutingSuite | TraceSuite):
        return suite
    _tag_recorded(suite)
    if "metrics" not in suite.keys:
        suite.keys["metrics"] = _metrics(suite)
    _gate_if_nothing_is_checked(suite)
    _note_needs(suite)
    return suite


def _read(source: Source) -> NewSuite:
    for read in _READERS:
        if suite := read(source):
            return suite
    if source.path.is_dir():
        raise UsageError(f"{source.name}: is a folder with no qrels and no promptfooconfig.yaml. Name a file. {_KNOWN}")
    if not source.records:
        raise UsageError(f"{source.name}: holds no record. {_KNOWN}")
    raise UsageError(
        f"{source.name}: is in no known format: its keys are {listing(source.keys, 8)}. {_KNOWN} "
        'For any other test set, name its questions with --column "input=NAME".'
    )


def _expecting(suite: NewSuite, key: str) -> list[Json]:
    return [case for case in suite.cases.values() if case.get("expected", {}).get(key)]


def _count_long_references(suite: NewSuite) -> int:
    answers = [case["expected"]["answer"] for case in _expecting(suite, "answer")]
    return sum(is_long(answer) if isinstance(answer, str) else any(map(is_long, answer)) for answer in answers)


def _tag_recorded(suite: NewSuite) -> None:
    """Tags the cases that have a stored response, since the others would be error trials."""
    if 0 < len(suite.outputs) < len(suite.cases):
        for case_id in suite.outputs:
            suite.cases[case_id].setdefault("tags", []).append(_RECORDED_TAG)


def flags_for_outputs(suite: NewSuite) -> list[str]:
    """What `evalrun suite` needs to score the stored outputs and no more than they hold."""
    if isinstance(suite, TraceSuite):
        return ["--no-gate"]
    flags = ["--tag", _RECORDED_TAG] if len(suite.outputs) < len(suite.cases) else []
    return flags + [word for oracle in _unscorable_checks(suite) for word in ("--ignore-check", oracle)]


def _unscorable_checks(suite: NewSuite) -> list[str]:
    """The oracles that need something which the stored outputs lack."""
    lacking: dict[str, None] = {}
    for case_id, output in suite.outputs.items():
        expected = suite.cases[case_id].get("expected", {})
        context = output.get("context")
        if "documents" in expected and (context is None or not all(isinstance(each, dict) for each in context)):
            lacking["document-recall"] = None
        for key, (oracle, needed) in _NEEDS.items():
            if key in expected and needed not in output:
                lacking[oracle] = None
    return list(lacking)


def _metrics(suite: NewSuite) -> list[str]:
    """The metrics that the cases call for, and that the stored outputs, if there are any, can give."""
    metrics = []
    lacking = _unscorable_checks(suite)
    if any(_expecting(suite, key) for key in _ANSWER_KEYS):
        metrics.append("answerPassRate")
    if _expecting(suite, "answer") and "reference-answer" not in lacking:
        metrics += ["completeness", "answerWords"] if _count_long_references(suite) else ["tokenF1"]
    if _expecting(suite, "documents") or _expecting(suite, "evidence"):
        can_rank = {"document-recall", "evidence-recall"}.isdisjoint(lacking)
        metrics += ["contextPassRate", "recall@5", "mrr"] if can_rank else ["contextPassRate"]
    if _expecting(suite, "tools"):
        metrics.append("toolPassRate")
    is_grounded = suite.outputs and all({"answer", "context"} <= output.keys() for output in suite.outputs.values())
    if is_grounded or not metrics:
        metrics.append("groundedness")
    return metrics


def _gate_if_nothing_is_checked(suite: NewSuite) -> None:
    """A run with values alone has no verdict, and ends with exit 3."""
    if {"answerPassRate", "contextPassRate", "toolPassRate"}.isdisjoint(suite.keys["metrics"]):
        suite.keys["gate"] = {"groundedness": {"min": _FIRST_GROUNDEDNESS_GATE}}
        suite.notes.append(
            f"No case can pass or fail, so the gate is groundedness of at least {_FIRST_GROUNDEDNESS_GATE}. "
            "That figure is only a start, and not from the source: set your own."
        )


def _note_needs(suite: NewSuite) -> None:
    if bare := sum(not case.get("expected") for case in suite.cases.values()):
        suite.notes.append(
            f"Nothing is expected in {plural(bare, 'case')}: those are measured, and never pass or fail."
        )
    if long := _count_long_references(suite):
        suite.notes.append(
            f"A long reference gets completeness, and a pass or fail only from a judge ({plural(long, 'case')}): "
            "pass --judge, --min completeness=VALUE, --baseline or --no-gate."
        )
    if rubrics := len(_expecting(suite, "rubric")):
        suite.notes.append(
            f"A rubric needs a judge ({plural(rubrics, 'case')}): "
            "pass --model and --base-url, or --ignore-check llm-judge."
        )
    expected = {each for case in _expecting(suite, "documents") for each in flattened(case["expected"]["documents"])}
    if suite.documents and (missing := expected - suite.documents.keys()):
        suite.notes.append(f"The source lacks the text of {plural(len(missing), 'expected document')}.")
