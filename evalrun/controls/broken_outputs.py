"""The controls: what each standard kind of broken system would have returned in place of a stored output."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from itertools import filterfalse
from typing import Any, NamedTuple

from evalrun.contracts.outputs import reported_steps
from evalrun.records.suite import Case
from evalrun.records.trial import Output

Break = Callable[[Case, Output], Output]

_REFUSAL = "I don't know."
_RETRIEVED = ("context", "passages")
_MOST_CASES_TRIED = 50


class Control(NamedTuple):
    system: str
    """What the broken system does."""
    check: str
    """What would catch it, in a question suite that does not notice it at all."""


_EXPECT_AN_ANSWER = "Give cases an expected answer or answerMustMention"
CONTROLS = {
    "blank": Control("answers nothing", _EXPECT_AN_ANSWER),
    "refuse": Control("always declines", f"{_EXPECT_AN_ANSWER}, or limit falseRefusalRate"),
    "echo": Control("repeats the question", "Expect words that the question does not hold"),
    "paste": Control("answers with its passages", "Limit answerWords with --max, or add answerMustNotContain"),
    "other-answer": Control("gives another case's answer", _EXPECT_AN_ANSWER),
    "other-passages": Control(
        "retrieves another case's passages", "Give cases expected documents, evidence or contextMustMention"
    ),
    "no-tools": Control("calls no tool", "Give cases expected tools"),
    "constant": Control("makes the commonest decision", "Give cases an expected agent"),
}


def breaks_for(decision: str, cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> dict[str, Break]:
    """The controls that apply to one cell, given an output of each of its cases, by id."""
    kinds = {"conversation-routing": _routing, "agent-discovery": _discovery, "prompt": _prompt}
    return kinds.get(decision, _questions)(cases, outputs) if outputs else {}


def _questions(cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> dict[str, Break]:
    def reported(field: str) -> dict[str, Output]:
        return {case: output for case, output in outputs.items() if output.get(field)}

    breaks: dict[str, Break] = {}
    if any(isinstance(output.get("answer"), str) for output in outputs.values()):
        breaks["blank"] = lambda case, output: output | {"answer": ""}
        breaks["refuse"] = lambda case, output: output | {"answer": _REFUSAL}
        breaks["echo"] = lambda case, output: output | {"answer": str(output.get("input", case.input))}
        if any(any(output["context"]) for output in reported("context").values()):
            breaks["paste"] = lambda case, output: output | {"answer": "\n\n".join(output.get("context") or ())}
        if answer_of := _other_cases(cases, reported("answer")):
            breaks["other-answer"] = lambda case, output: output | {"answer": answer_of(case)["answer"]}
    if passages_of := _other_cases(cases, reported("context") | reported("passages")):
        breaks["other-passages"] = lambda case, output: _with_passages_of(passages_of(case), output)
    if any(_is_tool(step) for output in outputs.values() for step in _steps(output)):
        breaks["no-tools"] = lambda case, output: _with_steps(output, list(filterfalse(_is_tool, _steps(output))))
    if by_agent := reported("agent"):
        agent = _commonest(by_agent, lambda output: str(output["agent"]))[0]["agent"]
        breaks["constant"] = lambda case, output: output | {"agent": agent}
    return {name: _in_every_turn(change) for name, change in breaks.items()}


def _in_every_turn(change: Break) -> Break:
    def change_session(case: Case, output: Output) -> Output:
        if not case.turns:
            return change(case, output)
        return change(case, output) | {"turns": [change(case, turn) for turn in output.get("turns", ())]}

    return change_session


def _steps(output: Output) -> list[Any]:
    return reported_steps(output) or []


def _with_steps(output: Output, steps: list[Output]) -> Output:
    """An output that reported none still reports none."""
    return output | {"steps": steps} if _steps(output) else output


def _is_tool(step: Output) -> bool:
    return step["kind"] in ("tool", "retrieval")


def _with_passages_of(other: Output, output: Output) -> Output:
    changed = {key: value for key, value in output.items() if key not in _RETRIEVED}
    changed.update((key, other[key]) for key in _RETRIEVED if key in other)
    found = other.get("passages") or [
        {"id": None, "text": text, "score": None, "metadata": None} for text in other["context"]
    ]
    steps = [step | {"result": found} if step["kind"] == "retrieval" else step for step in _steps(output)]
    return _with_steps(changed, steps)


def _other_cases(cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> Callable[[Case], Output] | None:
    """Pairs each case with the output of another. It looks far off, since neighbours often share a document."""
    ids = list(outputs)
    if len(ids) < 2:
        return None
    numbers = {case_id: number for number, case_id in enumerate(ids)}

    def other(case: Case) -> Output:
        start = numbers.get(case.id, 0) + len(ids) // 2
        for number in range(start, start + min(len(ids), _MOST_CASES_TRIED)):
            candidate = ids[number % len(ids)]
            if cases[candidate].expected != case.expected:
                return outputs[candidate]
        return outputs[ids[start % len(ids)]]

    return other


def _commonest(outputs: Mapping[str, Output], decision_of: Callable[[Output], Hashable]) -> list[Output]:
    counts: Counter[Hashable] = Counter(map(decision_of, outputs.values()))
    decision = max(counts, key=counts.__getitem__)
    return [output for output in outputs.values() if decision_of(output) == decision]


def _routing(cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> dict[str, Break]:
    usual = _commonest(outputs, lambda output: output.get("verdict"))[0]
    stays = usual.get("verdict") != "switch"

    def constant(case: Case, output: Output) -> Output:
        changed = usual | {"answers": usual["answers"] | {"continues": float(stays)}}
        if stays:
            changed["picks"] = {"route": {"value": str(case.input["previous_agent"]["id"]), "confidence": 1.0}}
        return changed

    return {"constant": constant}


def _discovery(cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> dict[str, Break]:
    surest = max(_commonest(outputs, lambda output: output["pick"]), key=lambda output: output["confidence"] or 0)
    return {"constant": lambda case, output: dict(surest)}


def _prompt(cases: Mapping[str, Case], outputs: Mapping[str, Output]) -> dict[str, Break]:
    def saying(text: str) -> Output:
        kind = "chat" if text else "empty"
        decision: Output = {"kind": kind, "actions": [], "subAgents": [], "message": text, "payloadChange": None}
        return {"reply": text, "finish": "stop", "decision": decision}

    def decision_of(output: Output) -> Hashable:
        return output["decision"]["kind"], *(action["name"] for action in output["decision"]["actions"])

    usual = _commonest(outputs, decision_of)[0]
    breaks: dict[str, Break] = {
        "blank": lambda case, output: saying(""),
        "refuse": lambda case, output: saying(_REFUSAL),
        "echo": lambda case, output: saying(case.headline or str(case.input)),
        "constant": lambda case, output: dict(usual),
    }
    if reply_of := _other_cases(cases, outputs):
        breaks["other-answer"] = lambda case, output: dict(reply_of(case))
    if any(output["decision"]["actions"] for output in outputs.values()):
        breaks["no-tools"] = lambda case, output: saying("Done.") if output["decision"]["actions"] else output
    return breaks
