"""Whether each call names an offered tool, and fits its schema."""

from collections import Counter

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, digest
from evalrun.base.text import excerpt
from evalrun.contracts.oracle import Oracle
from evalrun.drivers.prompt.schemas import TooCostly, UnusableSchema, invented, is_surely_valid
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output

_MOST_PROBLEMS = 5
_MOST_OVERRUNS = 3


class ArgumentChecker:
    """Gives up on a schema that keeps running out of time, so that it cannot hold up every trial."""

    def __init__(self) -> None:
        self._overruns: Counter[str] = Counter()

    def verdict(self, decision: Json, tools: list[Json]) -> Json:
        """`valid` is None when that cannot be told, and `problems` then says why."""
        if decision["kind"] == "unparseable":
            return {"valid": False, "problems": ["a call's name or arguments cannot be read"]}
        offered = {tool["name"]: tool["parameters"] for tool in tools}
        problems, unknowns = [], []
        for call in decision["actions"]:
            name = excerpt(call["name"], 80)
            if call["name"] not in offered:
                problems.append(f"{name} is not an offered tool")
            else:
                try:
                    problems += [f"{name}: {misfit}" for misfit in self.misfits(offered[call["name"]], call["params"])]
                except UnusableSchema as fault:
                    unknowns.append(f"the schema of {name} is unusable: {fault}")
            if unknowns or len(problems) >= _MOST_PROBLEMS:
                break
        if unknowns and not problems:
            return {"valid": None, "problems": unknowns}
        return {"valid": not problems, "problems": problems[:_MOST_PROBLEMS]}

    def misfits(self, schema: Json, arguments: Json) -> list[str]:
        """Raises UnusableSchema."""
        if is_surely_valid(schema, arguments):
            return invented(schema, arguments)
        from evalrun.drivers.prompt import validator

        if self._overruns and self._overruns[digest(schema)] >= _MOST_OVERRUNS:
            raise TooCostly(f"it ran out of time {_MOST_OVERRUNS} times")
        try:
            return [*validator.misfits(schema, arguments), *invented(schema, arguments)]
        except TooCostly:
            self._overruns[digest(schema)] += 1
            raise


class ToolArguments(Oracle):
    """Each call names an offered tool, and fits its JSON Schema."""

    name = "tool-arguments"
    category = "FMT"
    decisions = ("prompt",)
    metrics = ()

    async def check(self, case: Case, output: Output) -> Check | None:
        if not output["decision"]["actions"]:
            return None
        verdict = output.get("arguments")
        if verdict is None:
            raise TrialError('neither the suite nor the case lists "tools" to check the calls against')
        if verdict["valid"] is None:
            raise TrialError(verdict["problems"][0])
        return Check(passed=verdict["valid"], message="; ".join(verdict["problems"]), field="reply")
