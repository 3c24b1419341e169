"""What routing and discovery do alike: build the decision, ask it once, and read the answers."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from evalrun.base.errors import NothingToDecide, TrialError, UsageError, describe
from evalrun.base.jsonio import Json, plain
from evalrun.contracts.driver import Content, DefaultCell, Driver, SuiteSource
from evalrun.contracts.requests import Decision, DecisionRequest
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions import corpus
from evalrun.drivers.decisions.answers import AgentChoice, read_answers
from evalrun.drivers.decisions.catalog import Catalog, Roster
from evalrun.drivers.decisions.specs import (
    NONE_LABELS,
    WORD_OVERLAP,
    DecisionCell,
    DecisionMatrixFile,
    DecisionSuiteSpec,
    LabelSpec,
    PointSpec,
    apply_matrix_file,
)
from evalrun.drivers.decisions.wording import DEFAULT_PROMPT_NAME, decision_chat
from evalrun.records.cell_config import CellConfig
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Output
from evalrun.runtime import offload
from evalrun.runtime.imports import import_attribute
from evalrun.runtime.log import TrialLog

_SAMPLING = ("temperature", "seed")


class OwnBuilder:
    """The user's own builder, which replaces a driver's."""

    def __init__(self, suite_kind: str, services: Services) -> None:
        """Raises UsageError."""
        self._path, place = services.builders[suite_kind], f"builders.{suite_kind}"
        self._function = import_attribute(self._path, place, services.folder)
        self._arguments = _arguments_taken(self._function)
        if not self._arguments:
            raise UsageError(
                f'{place}: "{self._path}" is not a function of (point), (point, agents) or (point, agents, cell). '
                "Name one that is."
            )

    async def build(self, point: Json, agents: Json | None, cell: CellConfig) -> Decision:
        try:
            built = await offload.call(self._function, *deepcopy((point, agents, cell)[: self._arguments]))
        except NothingToDecide:
            raise
        except Exception as error:
            raise TrialError(f"the builder {self._path} raised {describe(error)}") from error
        if built is None:
            raise NothingToDecide("the builder returned None")
        try:
            decision = msgspec.convert(plain(built), Decision)
        except msgspec.ValidationError as error:
            raise TrialError(
                f"the builder must return a Decision, or a mapping with state and questions: {error}"
            ) from None
        for key, question in decision.questions.items():
            values = [option.value for option in question.options]
            if question.type != "likelihood" and (len(values) < 2 or len(set(values)) < len(values)):
                raise TrialError(f'the builder\'s question "{key}" needs two or more options, all different')
        return decision


def _arguments_taken(function: Callable[..., Any]) -> int:
    """How many of the point, the agents and the cell it takes. 0 if it cannot be called with them."""
    for count in (3, 2, 1):
        try:
            inspect.signature(function).bind(*range(count))
        except (TypeError, ValueError):
            continue
        return count
    return 0


@dataclass
class Fixtures:
    """What the trials of a suite share."""

    catalog: Catalog
    roster: Roster
    builder: OwnBuilder | None
    hindsight: corpus.Hindsight | None
    """None when no point holds any."""

    def visible(self, case: Case) -> Json:
        """The point as builders and targets get it."""
        point: Json = self.hindsight.remove_from(case.input) if self.hindsight else case.input
        return point


@dataclass
class PendingDecision:
    """A decision that is built and not yet asked."""

    decision: Decision
    message: str
    point: Json
    agents: AgentChoice


class TypedDecisionDriver(Driver):
    request_kind = "decision"
    suite_model = DecisionSuiteSpec
    cell_model = DecisionCell
    point_model: ClassVar[type[PointSpec]]
    label_model: ClassVar[type[LabelSpec]]
    policy: ClassVar[Json]
    """Production's constants, which a suite's `policy` overrides."""
    needs_catalog: ClassVar[bool] = False
    references: ClassVar[dict[str, Json]] = {WORD_OVERLAP: {"modelId": WORD_OVERLAP}}
    """The built-in cells to compare with: each one's settings, by its label."""

    @abstractmethod
    def expectation(self, label: Any, catalog: Catalog | None) -> Json:
        """Raises ValueError for a label that could not be scored."""

    @abstractmethod
    def default_decision(self, suite: Suite, point: Json, catalog: Catalog, cell: CellConfig) -> Decision:
        """What the driver's own builder makes of a point. Raises NothingToDecide."""

    def read_points(self, spec: Any, source: SuiteSource) -> corpus.Points:
        agents = corpus.read_catalog(spec, source, required=self.needs_catalog)
        catalog = Catalog.of(agents) if agents else None
        cases = corpus.read_cases(
            spec, source, self.point_model, self.label_model, lambda label: self.expectation(label, catalog)
        )
        return corpus.Points(cases, agents)

    def load(self, spec: DecisionSuiteSpec, source: SuiteSource) -> Content:
        apply_matrix_file(spec, spec.matrix_file, DecisionMatrixFile, source)
        cases, agents = self.read_points(spec, source)
        overrides = spec.policy.as_json() if spec.policy else {}
        for key in sorted(overrides.keys() - self.policy.keys()):
            source.warn(f'{source.place("policy")}: "{key}" has no effect on {self.name} suites.')
        policy = self.policy | overrides
        data = {"agents": agents, "user": spec.user, "prompts": corpus.read_prompts(spec, source)}
        data |= {key: policy.get(key) for key in ("minOptions", "optionCap")}
        # Only where they are set, so that other suites keep their stored trials.
        data |= spec.model_dump(include={"hidden", "none_labels"}, by_alias=True, exclude_defaults=True)
        options: Json = {"policy": policy, "calibration": corpus.read_calibrations(spec, source)}
        if hindsight := corpus.find_hindsight(spec, source, self.point_model, cases):
            options["hindsight"] = hindsight
        if "optionCap" in overrides:
            options["capsEveryTarget"] = True
        return Content(cases, data, options)

    def default_cells(self, spec: DecisionSuiteSpec, target_type: str) -> list[DefaultCell]:
        if target_type != "builtin":
            return super().default_cells(spec, target_type)
        defaults: dict[str, Json] = {"decision-model": {}, **self.references}
        return [
            DefaultCell(DecisionCell.model_validate({"label": label, "optional": True, **pins}), reference=bool(pins))
            for label, pins in defaults.items()
        ]

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if not self._own_builder(services):
            self._try_prompt(suite, cell.view())
        builder = services.builders.get(self.name)
        identity = [target.check(cell.view()).identity, builder]
        if "hindsight" in suite.options and (builder or target.name not in ("builtin", "recorded")):
            # A stored trial that was shown the hindsight must not be reused.
            identity.append(suite.options["hindsight"])
        return Readiness(identity)

    def _own_builder(self, services: Services) -> OwnBuilder | None:
        return OwnBuilder(self.name, services) if self.name in services.builders else None

    def _try_prompt(self, suite: Suite, cell: CellConfig) -> None:
        """Whether `state.x` is defined depends on the cell's layout, so the prompt is tried on a real state."""
        name = cell.get("promptName", DEFAULT_PROMPT_NAME)
        if name not in suite.data["prompts"]:
            return
        catalog = Catalog.of(suite.data["agents"])
        for case in suite.cases:
            try:
                decision_chat(self.default_decision(suite, case.input, catalog, cell), suite.data["prompts"][name])
            except NothingToDecide:
                continue
            except TrialError as error:
                raise UsageError(f"prompts/{name}.md: {error}. Correct it, or the cell's stateLayout.") from None
            return

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> Fixtures:
        catalog = Catalog.of(suite.data["agents"])
        roster = Roster(catalog, suite.data.get("noneLabels", NONE_LABELS))
        hindsight = corpus.Hindsight(suite.options["hindsight"]) if "hindsight" in suite.options else None
        return Fixtures(catalog, roster, self._own_builder(services), hindsight)

    async def ask(self, pending: PendingDecision, suite: Suite, case: Case, target: Target, log: TrialLog) -> Output:
        decision = pending.decision
        sampling = {key: log.cell.get(key) for key in _SAMPLING}
        applied = bool(log.cell.get("applySampling"))
        chat = decision_chat(decision, suite.data["prompts"].get(log.cell.get("promptName", DEFAULT_PROMPT_NAME)))
        if applied:
            chat.temperature, chat.seed = sampling["temperature"], sampling["seed"]
        request = DecisionRequest(
            cell=CellConfig({key: value for key, value in log.cell.items() if applied or key not in _SAMPLING}),
            case_id=case.id,
            repeat=log.repeat,
            input=pending.message,
            state=decision.state,
            questions=plain(decision.questions),
            point=pending.point,
            chat=chat,
        )
        log.trace.append({"stage": "decision", "state": request.state, "questions": request.questions})
        reply = await target.respond(request, log)
        latency = log.latency_ms()
        # A chat model was told the shape to reply in, and a user's own router was not.
        from_router = target.name != "builtin"
        try:
            output = read_answers(decision.questions, reply.get("answers"), pending.agents, from_router=from_router)
        except TrialError as error:
            raise TrialError(str(error), {"reply": reply["reply"]} if "reply" in reply else error.output) from None
        if reply.get("extra"):
            output["extra"] = reply["extra"]
        reason = None if applied else "production sends no sampling settings; applySampling: true sends them"
        return output | {
            "model": log.ran["model"] or log.cell.get("modelId") or target.context.name,
            "latencyMs": latency,
            "sampling": sampling | {"applied": applied, "reason": reason},
        }
