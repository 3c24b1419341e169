"""Judges the step that a reply chose, and whether the reply was whole."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from evalrun.core import offload
from evalrun.core.errors import listing
from evalrun.core.jsonio import Json, encode
from evalrun.core.oracle import Oracle
from evalrun.core.suite import Case
from evalrun.core.trial import Check, Output
from evalrun.drivers.prompt.matchers import MISSING, mismatch

# A change request may sort its changes under these keys; a path is looked for in them too.
_CHANGE_GROUPS = ("newElements", "updateElements", "replaceElements", "removeElements")

Part = tuple[float, list[str]]
"""A part's score, and what was wrong."""


class AgentDecisionMatch(Oracle):
    """The chosen step is the expected one."""

    name = "agent-decision-match"
    category = "DEC"
    decisions = ("prompt",)

    async def check(self, case: Case, output: Output) -> Check:
        if b'"regex"' in encode(case.expected):
            # A pattern may run for a whole second, which other trials must not wait for.
            score, problems = await offload.call(match_step, case.expected, output["decision"])
        else:
            score, problems = match_step(case.expected, output["decision"])
        return Check(passed=not problems, score=score, message="; ".join(problems), field="reply")


class ResponseWellFormed(Oracle):
    """The reply is not empty, unparseable, cut off or filtered."""

    name = "response-well-formed"
    category = "FMT"
    decisions = ("prompt",)

    async def check(self, case: Case, output: Output) -> Check:
        defects = {
            "length": "cut off",
            "filtered": "filtered or refused",
            "empty": "empty",
            "unparseable": "unparseable",
        }
        defect = defects.get(output["finish"]) or defects.get(output["decision"]["kind"])
        return Check(passed=not defect, message=f"the reply is {defect}" if defect else "", field="reply")


def match_step(expect: Json, step: Json) -> Part:
    """The mean of the parts that apply. Of alternatives, the best counts."""
    if expect["kind"] == "anyOf":
        return max((match_step(_within(expect, branch), step) for branch in expect["anyOf"]), key=lambda part: part[0])
    parts = [_holds(step["kind"] == expect["kind"], f"chose {step['kind']}, expected {expect['kind']}")]
    failures: list[str] = []
    matchers = len(expect.get("payload", ()))
    if actions := expect.get("actions"):
        parts.append(_names("called", [a["name"] for a in actions], [a["name"] for a in step["actions"]], expect))
        matchers += sum(len(action.get("params", ())) for action in actions)
        failures += _best_pairing(actions, step["actions"], ordered=expect.get("ordered", False))
    for path, matcher in expect.get("payload", {}).items():
        if problem := mismatch(matcher, next(_changes_at(step["payloadChange"], path), MISSING)):
            failures.append(f"payload {path} {problem}")
    if matchers:
        parts.append((1 - len(failures) / matchers, failures))
    if expect.get("subAgents"):
        parts.append(_names("handed over to", expect["subAgents"], step["subAgents"], expect))
    if expect.get("message"):
        problem = mismatch(expect["message"], step["message"] or MISSING)
        parts.append(_holds(not problem, f"the message {problem}"))
    parts.append(_nothing_forbidden(expect, step))
    return sum(score for score, _ in parts) / len(parts), [problem for _, problems in parts for problem in problems]


def _within(outer: Json, branch: Json) -> Json:
    """What stands beside `anyOf` holds for each alternative."""
    lists = {key: [*outer.get(key, ()), *branch.get(key, ())] for key in ("forbiddenActions", "forbiddenPayloadPaths")}
    return outer | branch | lists | {"payload": outer.get("payload", {}) | branch.get("payload", {})}


def _holds(condition: bool, problem: str) -> Part:
    return (1.0, []) if condition else (0.0, [problem])


def _names(verb: str, wanted: list[str], got: list[str], expect: Json) -> Part:
    remaining = iter(got)
    has_all = all(name in remaining for name in wanted) if expect.get("ordered") else Counter(wanted) <= Counter(got)
    has_no_more = expect.get("allowAdditionalActions") or len(got) == len(wanted)
    said = ", ".join(got[:10]) or "nothing"
    return _holds(has_all and bool(has_no_more), f"{verb} {said}, expected {', '.join(wanted)}")


def _failures(wanted: Json, params: Json | None) -> list[str]:
    """With no call to look at, even an optional parameter fails."""
    problems = (
        (name, "was not given" if params is None else mismatch(matcher, _parameter(params, name)))
        for name, matcher in wanted.get("params", {}).items()
    )
    return [f"{wanted['name']}: {name} {problem}" for name, problem in problems if problem]


def _parameter(params: Json, name: str) -> Any:
    return params[name] if name in params else _at_path(params, name)


def _best_pairing(wanted: Sequence[Json], calls: Sequence[Json], *, ordered: bool) -> list[str]:
    """Pairs each expected action with its own call of that name, so that the fewest matchers fail."""
    choices = []
    for action in wanted:
        found = [
            (_failures(action, call["params"]), i) for i, call in enumerate(calls) if call["name"] == action["name"]
        ]
        # Out of order, the other actions cannot use up more than this many of its best calls.
        choices.append(found if ordered else sorted(found, key=lambda choice: len(choice[0]))[: len(wanted)])

    @cache
    def best(position: int, taken: frozenset[int]) -> tuple[str, ...]:
        if position == len(wanted):
            return ()
        fewest: tuple[str, ...] | None = None
        for failures, index in choices[position]:
            if index > max(taken, default=-1) if ordered else index not in taken:
                found = (*failures, *best(position + 1, frozenset({index}) if ordered else taken | {index}))
                if not found:
                    return found
                fewest = found if fewest is None or len(found) < len(fewest) else fewest
        unpaired = (*_failures(wanted[position], None), *best(position + 1, taken))
        return unpaired if fewest is None or len(unpaired) < len(fewest) else fewest

    return list(best(0, frozenset()))


def _at_path(value: Any, path: str) -> Any:
    for step in path.replace("[", ".").replace("]", "").split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return MISSING
    return value


def _changes_at(change: Any, path: str) -> Iterator[Any]:
    if isinstance(change, dict):
        for holder in (change, *(change[group] for group in _CHANGE_GROUPS if isinstance(change.get(group), dict))):
            if (value := _parameter(holder, path)) is not MISSING:
                yield value


def _nothing_forbidden(expect: Json, step: Json) -> Part:
    banned = {name.casefold() for name in expect.get("forbiddenActions", ())}
    broken = [action["name"] for action in step["actions"] if action["name"].casefold() in banned]
    paths = expect.get("forbiddenPayloadPaths", ())
    broken += [f"payload {path}" for path in paths if list(_changes_at(step["payloadChange"], path))]
    return _holds(not broken, f"forbidden: {listing(broken)}")
