"""What changed in the cases that broke: the words, the documents, the calls or the decision, and why it fails."""

from collections.abc import Iterator
from typing import Any

from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.base.word_diff import around_changes
from evalrun.records.comparison import BrokenCase, CaseChange, CellComparison
from evalrun.records.outcomes import Baseline
from evalrun.records.trial import Trial

_MOST_CASES = 100
_LONGEST_TEXT = 1000
_LONGEST_WHOLE_TEXT = 80
_MOST_LEAVES = 4
# The parts of an output that a check on this field may have failed on, where that is not the field alone.
_PARTS_OF_FIELD = {"context": ("documents", "context"), "passages": ("documents", "context"), "steps": ("calls",)}


def explain_broken(cell: CellComparison, before: Baseline, after: Baseline) -> None:
    """Fills in `cell.changes` and `cell.outputs`, as far as the two sides hold trials."""
    cell.changes, cell.outputs = [], []
    for case in cell.broken[:_MOST_CASES]:
        then = _trial(before, cell.suite, cell.against, case, "passed")
        now = _trial(after, cell.suite, cell.label, case, "failed")
        if now:
            cell.changes.append(_change(then, now))
        if then and now:
            cell.outputs.append(BrokenCase(case=case, before=_said(then), after=_said(now)))


def _trial(side: Baseline, suite: str, label: str, case: str, status: str) -> Trial | None:
    if side.results is None:
        return None
    repeats = next((header.repeats for header in side.results.run.suites if header.id == suite), 1)
    for repeat in range(repeats):
        trial = side.results.trial(suite, label, case, repeat)
        if trial and trial.status == status and trial.output:
            return trial
    return None


def _said(trial: Trial) -> str:
    output = trial.output or {}
    return excerpt(to_text(output.get("answer", output)), _LONGEST_TEXT)


def _change(then: Trial | None, now: Trial) -> CaseChange:
    reason = excerpt(now.reason or "", _LONGEST_TEXT)
    turn = next((check.turn for check in now.checks if not check.passed and not check.advisory), None)
    parts = _parts(_output_of(now, turn))
    names = _judged_first(list(parts), now)
    if then is None:
        name = names[0] if names else "output"
        after = parts.get(name, to_text(now.output))
        return CaseChange(case=now.case, part=name, before=None, after=excerpt(after, _LONGEST_TEXT), reason=reason)
    name, before, after = _differing_part(_output_of(then, turn), _output_of(now, turn), names)
    if before != after and max(len(before), len(after)) > _LONGEST_WHOLE_TEXT:
        before, after = around_changes(before, after)
    before, after = excerpt(before, _LONGEST_TEXT), excerpt(after, _LONGEST_TEXT)
    return CaseChange(case=now.case, part=name, before=before, after=after, reason=reason)


def _output_of(trial: Trial, turn: int | None) -> Json:
    """In a session, that of the turn that failed."""
    output = trial.output or {}
    turns = _objects(output.get("turns"))
    return turns[turn - 1] if turn and turn <= len(turns) else output


def _parts(output: Json) -> dict[str, str]:
    """Each part that a reader would look at, as one line."""
    parts = {key: output[key] for key in ("answer", "reply", "pick", "verdict", "agent") if output.get(key) is not None}
    if ids := [passage["id"] for passage in _objects(output.get("passages")) if passage.get("id")]:
        parts["documents"] = ", ".join(dict.fromkeys(map(str, ids)))
    elif output.get("passages") == [] or output.get("context") == []:
        parts["documents"] = "none"
    if isinstance(output.get("context"), list):
        parts["context"] = " | ".join(map(to_text, output["context"]))
    if "steps" in output:
        calls = [step for step in _objects(output["steps"]) if step.get("kind") != "model"]
        parts["calls"] = ", ".join(map(_call, calls)) or "none"
    return {name: " ".join(to_text(value).split()) for name, value in parts.items()}


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _call(step: Json) -> str:
    arguments = f" {to_text(step['arguments'])}" if step.get("arguments") else ""
    return f"{step.get('name')}{arguments}{' (failed)' if step.get('error') else ''}"


def _judged_first(names: list[str], trial: Trial) -> list[str]:
    judged: list[str] = []
    for check in trial.checks:
        if check.field and not check.passed and not check.advisory:
            judged += _PARTS_OF_FIELD.get(check.field, (check.field,))
    return [name for name in dict.fromkeys([*judged, *names]) if name in names]


def _differing_part(then: Json, now: Json, names: list[str]) -> tuple[str, str, str]:
    """Its name, and what it was and is. The two are equal when the system did not change."""
    earlier, later = _parts(then), _parts(now)
    for name in names:
        if name in earlier and earlier[name] != later[name]:
            return name, earlier[name], later[name]
    if "answer" in later:
        # What else an answer comes with, such as scores and times, differs in every run.
        return names[0], later[names[0]], later[names[0]]
    was, is_now = dict(_leaves(then, "")), dict(_leaves(now, ""))
    changed = [path for path in was | is_now if was.get(path) != is_now.get(path) and not path.endswith("Ms")]
    if not changed and names:
        return names[0], later[names[0]], later[names[0]]
    return "output", _listed(was, changed), _listed(is_now, changed)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    else:
        yield path, f"{value:.3g}" if isinstance(value, float) else to_text(value)


def _listed(leaves: dict[str, str], paths: list[str]) -> str:
    return ", ".join(f"{path} {leaves.get(path, 'absent')}" for path in paths[:_MOST_LEAVES])
