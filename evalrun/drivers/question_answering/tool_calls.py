"""Checks an agent's steps: the tools that it called, who answered, and how many steps it took."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from pydantic import field_validator

from evalrun.base.errors import Unreported, nearest
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import FilledText, Model, Name
from evalrun.base.text import excerpt, plural
from evalrun.contracts.oracle import Judgement, Oracle, OracleContext
from evalrun.contracts.outputs import Answer, Step, reported_steps
from evalrun.drivers.question_answering.expected import expects_of_steps
from evalrun.loading.validation import validated
from evalrun.records.metrics import TOOL_CHECKS, MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from evalrun.runtime import offload
from evalrun.scoring.matchers import argument_at, compile_pattern, differences, has_pattern, is_found
from evalrun.scoring.pairing import pair

_MOST_DIFFERENCES = 3


class ToolCallsConfig(Model):
    order: Literal["any", "listed"] = "any"
    others: Literal["allow", "forbid"] = "allow"
    ignore: list[Name] = []
    failed_when: FilledText | None = None

    @field_validator("failed_when")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        compile_pattern(pattern, "")
        return pattern


class _Call(NamedTuple):
    """A tool or retrieval step, or a handoff that was made by calling a tool."""

    position: int
    """Among all the steps, from 0."""
    step: Step
    error: str | None

    @property
    def name(self) -> str:
        return self.step.get("tool") or self.step["name"]

    @property
    def is_handoff(self) -> bool:
        return self.step["kind"] == "handoff"

    @property
    def is_tool_use(self) -> bool:
        """Not a handoff, which `agent` checks, nor a retriever's own step, which is often the inside of a tool."""
        return self.step["kind"] == "tool" or ("tool" in self.step and not self.is_handoff)


class _Fault(NamedTuple):
    position: int
    """Of the step that went wrong. What was never done goes wrong after the last."""
    message: str
    blame: str = "tool"


class ToolCalls(Oracle[Answer]):
    """The steps hold the expected calls and no forbidden one, and the right agent answers."""

    name = "tool-calls"
    category = TOOL_CHECKS
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="toolPassRate", label="Tool pass", unit="rate", category=TOOL_CHECKS, on_demand=True),
        MetricSpec(name="toolRecall", label="Tool recall", conditional=True, on_demand=True),
        MetricSpec(name="toolPrecision", label="Tool precision", conditional=True, on_demand=True),
        MetricSpec(
            name="toolErrorRate",
            label="Tool errors",
            unit="rate",
            higher_is_better=False,
            conditional=True,
            on_demand=True,
        ),
        MetricSpec(
            name="steps",
            label="Steps",
            unit="count",
            quality=False,
            higher_is_better=False,
            on_demand=True,
            adds_up=True,
        ),
    )

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._rules = validated(ToolCallsConfig, context.config, "config")
        # A suite that checks steps gets every metric unasked. In any other, someone asked for those that it has.
        self._measures_on_request = bool(context.metrics) and not any(spec.category for spec in context.metrics)

    async def check(self, case: Case, output: Answer) -> Judgement:
        if self._rules.failed_when or has_pattern(case.expected.get("tools")):
            judgement: Judgement = await offload.call(self._judge, case, output)
            return judgement
        return self._judge(case, output)

    def _judge(self, case: Case, output: Answer) -> Judgement:
        expected = case.expected
        reported = reported_steps(output)
        if self._measures_on_request or expected.keys() & {"tools", "forbiddenTools", "maxSteps"}:
            self.reported({**output, "steps": reported}, "steps")
        steps = reported or []
        calls = self._calls(steps)
        values = {} if reported is None else _measures(calls)
        if not expects_of_steps(case):
            return values or None

        faults: dict[str, list[_Fault]] = {}
        if "agent" in expected:
            faults["agent"] = _wrong_agent(expected["agent"], self._who_answered(output), steps)
        if "forbiddenTools" in expected:
            faults["forbiddenTools"] = _forbidden_calls(expected["forbiddenTools"], calls)
        if "tools" in expected:
            matching = _Matching(expected["tools"], calls, self._rules, end=len(steps))
            faults["tools"] = matching.faults()
            values |= matching.values()
        if "maxSteps" in expected:
            faults["maxSteps"] = _too_many_steps(expected["maxSteps"], calls)
        return _as_check(faults, calls, values)

    def _who_answered(self, output: Answer) -> str:
        if output.get("agent") is None and reported_steps(output) is not None:
            raise Unreported(
                'the steps hold no handoff and the target does not report "agent", so it is unknown who answered. '
                'Return the agent\'s name as "agent" (over HTTP, set the target\'s "agent" to its path).'
            )
        return str(self.reported(output, "agent"))

    def _calls(self, steps: Sequence[Step]) -> list[_Call]:
        calls = []
        for position, step in enumerate(steps):
            if step["kind"] in ("tool", "retrieval") or "tool" in step:
                calls.append(_Call(position, step, step.get("error") or self._error_in_result(step)))
        return calls

    def _error_in_result(self, step: Step) -> str | None:
        if self._rules.failed_when is None or "result" not in step:
            return None
        result = to_text(step["result"])
        if is_found(self._rules.failed_when, "", result):
            return result or "an empty result"
        return None


def _measures(calls: Sequence[_Call]) -> dict[str, float | None]:
    failures = [call.error is not None for call in calls if call.is_tool_use]
    return {"steps": sum(not call.is_handoff for call in calls), "toolErrorRate": _share(sum(failures), len(failures))}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _as_check(by_key: dict[str, list[_Fault]], calls: Sequence[_Call], values: dict[str, float | None]) -> Check:
    """Its score is the share of the expected keys that hold. Blame and reports read its details."""
    faults = [fault for found in by_key.values() for fault in found]
    details: Json = {}
    if faults:
        first = min(faults, key=lambda fault: fault.position)
        details = {"firstWrongStep": first.position, "blame": first.blame}
    if failed := [call.position for call in calls if call.error]:
        details["failedSteps"] = failed
    return Check(
        passed=not faults,
        score=sum(not found for found in by_key.values()) / len(by_key),
        message="; ".join(dict.fromkeys(fault.message for fault in faults)),
        field="steps",
        values=values,
        details=details or None,
    )


def _wrong_agent(wanted: str, answered: str, steps: Sequence[Step]) -> list[_Fault]:
    if _is_same_agent(answered, wanted):
        return []
    handoffs_astray: list[int] = []
    for position, step in enumerate(steps):
        if step["kind"] == "handoff" and _is_same_agent(step["name"], wanted):
            handoffs_astray.clear()
        elif step["kind"] == "handoff":
            handoffs_astray.append(position)
    return [_Fault(min(handoffs_astray, default=0), f"{excerpt(answered, 80)} answered, wanted {wanted}", "route")]


def _is_same_agent(first: str, second: str) -> bool:
    """A handoff tool spells "Billing Agent" as billing_agent."""
    return first.casefold().replace("_", " ").split() == second.casefold().replace("_", " ").split()


def _forbidden_calls(forbidden: Sequence[str], calls: Sequence[_Call]) -> list[_Fault]:
    patterns = [pattern.casefold() for pattern in forbidden]
    tried = [call for call in calls if _is_among(call.name.casefold(), patterns)]
    return [_Fault(call.position, f"called {call.name}, which is forbidden") for call in tried]


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _too_many_steps(most: int, calls: Sequence[_Call]) -> list[_Fault]:
    counted = [call for call in calls if not call.is_handoff]
    if len(counted) <= most:
        return []
    return [_Fault(counted[most].position, f"took {plural(len(counted), 'step')}, over the maximum of {most}")]


class _Matching:
    """Gives as many of the expected calls as possible a successful call of their own."""

    def __init__(self, wanted: Sequence[Json], calls: Sequence[_Call], rules: ToolCallsConfig, end: int) -> None:
        self._wanted, self._calls, self._rules, self._end = wanted, calls, rules, end
        self._costs = [[0 if _fits(expected, call) else None for call in calls] for expected in wanted]
        self._pairs = pair(self._costs, ordered=False)
        self._unpaired = [call for column, call in enumerate(calls) if column not in self._pairs.values()]

    def values(self) -> dict[str, float | None]:
        right = len(self._pairs)
        return {
            "toolRecall": _share(right, len(self._wanted)),
            "toolPrecision": _share(right, right + len(self._unexpected(self._unpaired))),
        }

    def faults(self) -> list[_Fault]:
        spare = list(self._unpaired)
        missing = [expected for row, expected in enumerate(self._wanted) if row not in self._pairs]
        faults = []
        for expected, call in zip(missing, _nearest_calls(missing, spare), strict=True):
            if call:
                spare.remove(call)
                faults.append(_near_miss(expected, call))
            else:
                faults.append(self._not_called(expected["name"]))
        if not missing and self._rules.order == "listed":
            faults += self._out_of_order()
        if self._rules.others == "forbid":
            for call in self._unexpected(spare):
                faults.append(_Fault(call.position, f"called {_shown(call)}, which is not expected"))
        return faults

    def _unexpected(self, unpaired: Sequence[_Call]) -> list[_Call]:
        succeeded = [call for call in unpaired if call.is_tool_use and not call.error]
        return [call for call in succeeded if not _is_among(call.name, self._rules.ignore)]

    def _not_called(self, name: str) -> _Fault:
        called = [call.name for call in self._calls]
        if name in called:
            times_wanted = sum(expected["name"] == name for expected in self._wanted)
            return _Fault(self._end, f"called {name} {plural(called.count(name), 'time')}, wanted {times_wanted}")
        if similar := nearest(name, [call.name for call in self._unpaired]):
            return _Fault(self._end, f"never called {name} (the nearest call is {similar})")
        return _Fault(self._end, f"never called {name}")

    def _out_of_order(self) -> list[_Fault]:
        if len(pair(self._costs, ordered=True)) == len(self._wanted):
            return []
        rows_as_called = sorted(self._pairs, key=self._pairs.__getitem__)
        too_early = next(row for place, row in enumerate(rows_as_called) if row != place)
        due = self._wanted[rows_as_called.index(too_early)]["name"]
        call = self._calls[self._pairs[too_early]]
        return [_Fault(call.position, f"called {_shown(call)} before {due}, against the listed order")]


def _fits(expected: Json, call: _Call) -> bool:
    return call.name == expected["name"] and not call.error and not _differences(expected, call)


def _differences(expected: Json, call: _Call) -> list[str]:
    if not expected.get("arguments"):
        return []
    arguments = call.step.get("arguments")
    if arguments is None:
        return ["its arguments are not reported"]
    if not isinstance(arguments, dict):
        return [f"its arguments are no object: {excerpt(to_text(arguments), 80)}"]
    found = []
    for name, value in expected["arguments"].items():
        found += differences(value, argument_at(arguments, name), name)
    return found


def _nearest_calls(missing: Sequence[Json], calls: Sequence[_Call]) -> list[_Call | None]:
    """For each expected call, one of its tool, so that the fewest arguments differ."""
    costs = [[_distance(expected, call) for call in calls] for expected in missing]
    pairs = pair(costs, ordered=False)
    return [calls[pairs[row]] if row in pairs else None for row in range(len(missing))]


def _distance(expected: Json, call: _Call) -> int | None:
    """A failure counts as one more difference, and loses a tie: it is the call that took effect that matters."""
    if call.name != expected["name"]:
        return None
    return 2 * len(_differences(expected, call)) + (3 if call.error else 0)


def _near_miss(expected: Json, call: _Call) -> _Fault:
    """Raises Unreported for a call that may well have been right."""
    if not call.error and call.step.get("arguments") is None:
        raise Unreported(
            f'the step {call.name} does not report its "arguments", which this case checks. '
            "Report them (in traces, turn on the capture of content), or expect the tool by its name alone."
        )
    found = _differences(expected, call)
    message = f"{call.name}: {', '.join(found[:_MOST_DIFFERENCES])}" if found else call.name
    if len(found) > _MOST_DIFFERENCES:
        message += f", and {len(found) - _MOST_DIFFERENCES} more"
    if call.error:
        message += f"{', and it' if found else ''} failed ({excerpt(call.error, 80)})"
    return _Fault(call.position, message)


def _shown(call: _Call) -> str:
    arguments = call.step.get("arguments")
    return f"{call.name} {excerpt(to_text(arguments), 80)}" if arguments else call.name


def blame_with_steps(stage: str, case: Case, output: Answer, checks: Sequence[Check]) -> str:
    """The first step that went wrong. `stage` is what the passages and the answer alone would blame."""
    if stage in ("suite", "intent"):
        return stage
    steps = reported_steps(output)
    binding = [check for check in checks if not check.advisory]
    details: Json = {}
    for check in binding:
        if check.category == TOOL_CHECKS:
            details |= check.details or {}
    if "blame" in details:
        fails_otherwise = any(not check.passed and check.category != TOOL_CHECKS for check in binding)
        searched_before = any(step["kind"] == "retrieval" for step in (steps or [])[: details["firstWrongStep"]])
        return stage if stage == "retrieval" and fails_otherwise and searched_before else str(details["blame"])
    has_passages = any(text.strip() for text in output.get("context") or ())
    if steps is None or stage == "answer" or (stage == "retrieval" and has_passages):
        return stage
    if _has_broken_tool(steps, details.get("failedSteps", ())):
        return "tool"
    return _blame_for_empty_context(case, steps) if stage == "retrieval" else stage


def _has_broken_tool(steps: Sequence[Step], failed_steps: Sequence[int]) -> bool:
    """Whether the last call of some tool failed. One that worked on a later try explains nothing."""
    last_failed = {}
    for position, step in enumerate(steps):
        if step["kind"] == "tool":
            last_failed[step["name"]] = bool(step.get("error")) or position in failed_steps
    return any(last_failed.values())


def _blame_for_empty_context(case: Case, steps: Sequence[Step]) -> str:
    kinds = {step["kind"] for step in steps}
    found_nothing = any(step["kind"] == "tool" and step.get("result") in ("", "[]", []) for step in steps)
    if "retrieval" in kinds or found_nothing:
        return "retrieval"
    if "tool" in kinds:
        return "unknown"  # One of them may have been a search.
    # Nothing was searched. An agent that the case expects, and that answered, was the right one.
    return "route" if "handoff" in kinds and "agent" not in case.expected else "tool"
