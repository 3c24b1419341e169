"""Judges the step that a reply chose, and whether the reply was whole."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.contracts.oracle import Oracle
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.replies.messages import as_list
from evalrun.runtime import offload
from evalrun.scoring.matchers import MISSING, argument_at, differences, has_pattern
from evalrun.scoring.pairing import pair

# A change request may sort its changes under these keys; a path is looked for in them too.
_WRITING_GROUPS = ("newElements", "updateElements", "replaceElements")
_CHANGE_GROUPS = (*_WRITING_GROUPS, "removeElements")
_DEFECTS = {"length": "cut off", "filtered": "filtered or refused", "empty": "empty", "unparseable": "unparseable"}

Part = tuple[float, list[str]]
"""A part's score, and what was wrong."""


class AgentDecisionMatch(Oracle):
    """The chosen step is the expected one."""

    name = "agent-decision-match"
    category = "DEC"
    decisions = ("prompt",)

    async def check(self, case: Case, output: Output) -> Check:
        decision = output["decision"]
        if completed := output.get("paramsWithDefaults"):
            actions = zip(decision["actions"], completed, strict=True)
            decision = decision | {"actions": [action | {"withDefaults": params} for action, params in actions]}
        if has_pattern(case.expected):
            score, problems = await offload.call(match_decision, case.expected, decision)
        else:
            score, problems = match_decision(case.expected, decision)
        return Check(passed=not problems, score=score, message="; ".join(problems), field="reply")


class ResponseWellFormed(Oracle):
    """The reply is not empty, unparseable, cut off or filtered."""

    name = "response-well-formed"
    category = "FMT"
    decisions = ("prompt",)

    async def check(self, case: Case, output: Output) -> Check:
        defect = _DEFECTS.get(output["finish"]) or _DEFECTS.get(output["decision"]["kind"])
        return Check(passed=not defect, message=f"the reply is {defect}" if defect else "", field="reply")


def match_decision(expect: Json, decision: Json) -> Part:
    """The mean of the parts that apply. Of alternatives, the best counts."""
    if expect["kind"] == "anyOf":
        alternatives = [match_decision(_within(expect, branch), decision) for branch in expect["anyOf"]]
        return max(alternatives, key=lambda part: part[0])
    parts = [_holds(decision["kind"] == expect["kind"], f"chose {decision['kind']}, expected {expect['kind']}")]
    if actions := expect.get("actions"):
        called = [action["name"] for action in decision["actions"]]
        parts.append(_names("called", [action["name"] for action in actions], called, expect))
    if matchers := _matchers(expect, decision):
        parts.append(matchers)
    if expect.get("subAgents"):
        parts.append(_names("handed over to", expect["subAgents"], decision["subAgents"], expect))
    if expect.get("message") is not None:
        found = differences(expect["message"], decision["message"] or MISSING, "the message")
        parts.append(_holds(not found, "; ".join(found)))
    parts.append(_nothing_forbidden(expect, decision))
    mean_score = sum(score for score, _ in parts) / len(parts)
    return mean_score, [problem for _, problems in parts for problem in problems]


def _within(outer: Json, branch: Json) -> Json:
    """What stands beside `anyOf` holds for each alternative."""
    lists = {key: [*outer.get(key, ()), *branch.get(key, ())] for key in ("forbiddenActions", "forbiddenPayloadPaths")}
    return outer | branch | lists | {"payload": outer.get("payload", {}) | branch.get("payload", {})}


def _holds(condition: bool, problem: str) -> Part:
    return (1.0, []) if condition else (0.0, [problem])


def _names(verb: str, wanted: list[str], got: list[str], expect: Json) -> Part:
    """Whether the tools called, or the sub-agents chosen, are the wanted ones."""
    has_all = _is_subsequence(wanted, got) if expect.get("ordered") else Counter(wanted) <= Counter(got)
    has_no_more = expect.get("allowAdditionalActions") or len(got) == len(wanted)
    said = ", ".join(got[:10]) or "nothing"
    return _holds(has_all and bool(has_no_more), f"{verb} {said}, expected {', '.join(wanted)}")


def _is_subsequence(wanted: list[str], got: list[str]) -> bool:
    # Looking for a name in an iterator uses up all that comes before it.
    remaining = iter(got)
    return all(name in remaining for name in wanted)


def _matchers(expect: Json, decision: Json) -> Part | None:
    """The share of the matchers on parameters and payload that pass, if there are any."""
    actions, payload = expect.get("actions", []), expect.get("payload", {})
    total = len(payload) + sum(len(action.get("params", ())) for action in actions)
    if not total:
        return None
    paired = _best_pairing(actions, decision["actions"], ordered=expect.get("ordered", False))
    problems = [problem for row in sorted(paired) for problem in paired[row]]
    for path, expected in payload.items():
        written = next(_changes_at(decision["payloadChange"], path, _WRITING_GROUPS), MISSING)
        problems += differences(expected, written, f"payload {path}")[:1]
    # With no call to look at, even an optional parameter fails. The part on names says what was not called.
    uncalled = sum(len(action.get("params", ())) for row, action in enumerate(actions) if row not in paired)
    return 1 - (len(problems) + uncalled) / total, problems


def _failures(wanted: Json, call: Json) -> list[str]:
    """A problem for each parameter that fits neither as it was given, nor with the tool's defaults."""
    failures = []
    for name, expected in wanted.get("params", {}).items():
        path = f"{wanted['name']}: {name}"
        found = differences(expected, argument_at(call["params"], name), path)
        if found and "withDefaults" in call:
            found = differences(expected, argument_at(call["withDefaults"], name), path)
        failures += found[:1]
    return failures


def _best_pairing(wanted: Sequence[Json], calls: Sequence[Json], *, ordered: bool) -> dict[int, list[str]]:
    """The failures of each expected action that has its own call, paired so that the fewest matchers fail."""
    failures = {}
    costs: list[list[int | None]] = [[None] * len(calls) for _ in wanted]
    for row, action in enumerate(wanted):
        for column, call in enumerate(calls):
            if call["name"] == action["name"]:
                failures[row, column] = _failures(action, call)
                costs[row][column] = len(failures[row, column])
    return {row: failures[row, column] for row, column in pair(costs, ordered=ordered).items()}


def _changes_at(change: Any, path: str, groups: Sequence[str]) -> Iterator[Any]:
    if isinstance(change, dict):
        for holder in (change, *map(change.get, groups)):
            if isinstance(holder, dict) and (value := argument_at(holder, path)) is not MISSING:
                yield value


def _touches(change: Any, path: str) -> bool:
    """Whether the change sets or removes the path, or wipes out an object on the way to it."""
    if list(_changes_at(change, path, _CHANGE_GROUPS)):
        return True
    outer_paths = [path[: step.start()] for step in re.finditer(r"[.\[]", path)]
    for outer in outer_paths:
        if any(not isinstance(value, dict | list) for value in _changes_at(change, outer, _CHANGE_GROUPS)):
            return True
    removed = change.get("removeElements") if isinstance(change, dict) else None
    return any(name in (path, *outer_paths) for name in as_list(removed))


def _nothing_forbidden(expect: Json, decision: Json) -> Part:
    banned = {name.casefold() for name in expect.get("forbiddenActions", ())}
    broken = [action["name"] for action in decision["actions"] if action["name"].casefold() in banned]
    for path in expect.get("forbiddenPayloadPaths", ()):
        if _touches(decision["payloadChange"], path):
            broken.append(f"payload {path}")
    return _holds(not broken, f"forbidden: {listing(broken)}")
