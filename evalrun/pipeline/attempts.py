"""Tries a stage's plugins in turn, checks what they return and keeps the trace."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evalrun.base.errors import TrialError, describe, listing
from evalrun.base.text import excerpt
from evalrun.contracts.registry import Kind
from evalrun.pipeline.catalog import BUILT_IN
from evalrun.pipeline.stages import Intent, Plan, Query, Sentence, Stage, Unreadable, Unsure
from evalrun.runtime import offload

T = TypeVar("T")
Plugin = tuple[str, Stage]


@dataclass(frozen=True)
class Step(Generic[T]):
    kind: Kind
    cell_key: str
    method: str
    expected: str
    accept: Callable[[object], T | None]
    """The result in its standard form, or None when it is of the wrong type."""


def _list_of(kind: type[T]) -> Callable[[object], list[T] | None]:
    from_text: Callable[..., T] = kind

    def accept(value: object) -> list[T] | None:
        if not isinstance(value, list | tuple):
            return None
        items = [from_text(item) if isinstance(item, str) else item for item in value]
        return items if all(isinstance(item, kind) for item in items) else None

    return accept


def _plan(value: object) -> Plan | None:
    return value if isinstance(value, Plan) else None


def _text(value: object) -> str | None:
    return value.strip() if isinstance(value, str) else None


PLAN = Step("planner", "plannerPlugin", "plan", "a Plan", _plan)
DETECT = Step("seed-detector", "seedDetectorPlugin", "detect", "a list of strings or Intents", _list_of(Intent))
READ = Step("seed-detector", "seedDetectorPlugin", "read", "a list of one string per passage", _list_of(str))
RETRIEVE = Step("kb", "kbPlugin", "retrieve", "a list of strings or Sentences", _list_of(Sentence))
SOLVE = Step("goal-solver", "goalSolverPlugin", "solve", "a string", _text)
PLANNED: tuple[Step[Any], ...] = (DETECT, RETRIEVE, SOLVE)


def check_plan(plan: Plan, usable: Plan, planner: str) -> None:
    if plan is usable:
        return
    for step, chosen, offered in zip(PLANNED, orders(plan), orders(usable), strict=True):
        if not isinstance(chosen, list | tuple) or not chosen or any(name not in offered for name in chosen):
            raise TrialError(
                f"{planner} planned {excerpt(repr(chosen))} for the {step.kind} stage; "
                f"expected a list of one or more of: {listing(offered)}"
            )


def orders(plan: Plan) -> tuple[Sequence[str], ...]:
    return plan.seed_detectors, plan.kbs, plan.goal_solvers


async def call(step: Step[T], plugin: Plugin, *arguments: object) -> tuple[T, str | None]:
    """A plugin's result and, when it is unsure of it, why."""
    name, stage = plugin
    method = getattr(stage, step.method)
    try:
        if name in BUILT_IN[step.kind]:
            returned = method(*arguments)
            returned = await returned if inspect.iscoroutine(returned) else returned
        else:
            # A user's stage may block or hang, which must not stop the other trials' clocks.
            returned = await offload.call(method, *arguments)
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}", error.output) from error
    except TrialError:
        raise
    except Exception as error:
        raise TrialError(f"{name}.{step.method} raised {describe(error)}") from error
    value, doubt = (returned.value, returned.reason) if isinstance(returned, Unsure) else (returned, None)
    result = step.accept(value)
    if result is None:
        raise TrialError(f"{name}.{step.method} returned {excerpt(repr(value), 80)}; expected {step.expected}")
    return result, doubt


async def first_sure(step: Step[T], plugins: Sequence[Plugin], query: Query, *arguments: object) -> T:
    """The first sure result or, failing that, the heaviest plugin's unsure one."""
    log = query.log
    unsure: list[tuple[tuple[bool, int], str, T]] = []
    for number, (name, stage) in enumerate(plugins, 1):
        started, calls = log.busy_seconds(), log.model_calls or 0
        entry: dict[str, object] = {"stage": step.kind, "plugin": name, "outcome": "error"}
        log.effort = (log.effort or 0) + (0 if step is PLAN else stage.weight)
        try:
            result, doubt = await call(step, (name, stage), query, *arguments)
        except Unreadable as error:
            entry.update(outcome="unreadable", detail=str(error))
            if number == len(plugins):
                raise
        else:
            if result and doubt is None:
                entry["outcome"] = "success"
                log.ran[step.cell_key] = name
                return result
            entry.update(outcome="insufficient", detail=doubt or "found nothing")
            unsure.append(((bool(result), stage.weight), name, result))
        finally:
            entry["durationMs"] = round(max(0.0, log.busy_seconds() - started) * 1000, 3)
            entry["modelCalls"] = (log.model_calls or 0) - calls
            log.trace.append(entry)
    _, log.ran[step.cell_key], result = max(unsure, key=lambda candidate: candidate[0])
    return result
