"""What routing and discovery do alike: build the decision, ask it once, and read it as production would."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from evalrun.core import offload
from evalrun.core.calibration import Platt
from evalrun.core.driver import Content, DefaultCell, Driver, SuiteSource
from evalrun.core.errors import NothingToDecide, TrialError, UsageError
from evalrun.core.jsonio import Json, plain
from evalrun.core.log import TrialLog
from evalrun.core.registry import import_attribute
from evalrun.core.requests import CellConfig, Decision, DecisionRequest
from evalrun.core.services import Services
from evalrun.core.suite import Case, Cell, Suite, SuiteHeader
from evalrun.core.target import Readiness, Target
from evalrun.core.trial import Output
from evalrun.drivers.decisions import corpus
from evalrun.drivers.decisions.answers import read_answers
from evalrun.drivers.decisions.catalog import Catalog
from evalrun.drivers.decisions.specs import WORD_OVERLAP, DecisionCell, DecisionSuiteSpec, LabelSpec, PointSpec
from evalrun.drivers.decisions.wording import DEFAULT_PROMPT_NAME, decision_chat

TOLERANCE = 1e-9
_SAMPLING = ("temperature", "seed")


@dataclass
class Fixtures:
    catalog: Catalog
    builder: Callable[..., Any] | None
    """The user's own, which replaces the driver's."""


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

    @abstractmethod
    def expectation(self, label: Any, catalog: Catalog | None) -> Json:
        """Raises ValueError for a label that could not be scored."""

    def load(self, spec: DecisionSuiteSpec, source: SuiteSource) -> Content:
        corpus.apply_matrix_file(spec, source)
        agents = corpus.read_catalog(spec, source, required=self.needs_catalog)
        catalog = Catalog.of(agents) if agents else None
        cases = corpus.read_cases(
            spec, source, self.point_model, self.label_model, lambda label: self.expectation(label, catalog)
        )
        policy = self.policy | (spec.policy.as_json() if spec.policy else {})
        data = {"agents": agents, "user": spec.user, "prompts": corpus.read_prompts(spec, source)}
        data |= {key: policy.get(key) for key in ("minOptions", "optionCap")}
        return Content(cases, data, {"policy": policy, "calibration": corpus.read_calibrations(spec, source)})

    def default_cells(self, spec: DecisionSuiteSpec, target_type: str) -> list[DefaultCell]:
        if target_type != "builtin":
            return super().default_cells(spec, target_type)
        defaults: dict[str, Json] = {"decision-model": {}, **self.references}
        return [
            DefaultCell(DecisionCell.model_validate({"label": label, "optional": True, **pins}), reference=bool(pins))
            for label, pins in defaults.items()
        ]

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        self._own_builder(services)
        return Readiness([target.check(cell.view()).identity, services.builders.get(self.name)])

    def _own_builder(self, services: Services) -> Callable[..., Any] | None:
        if not (path := services.builders.get(self.name)):
            return None
        builder: Callable[..., Any] = import_attribute(path, f"builders.{self.name}", services.folder)
        if not callable(builder):
            raise UsageError(f'builders.{self.name}: "{path}" is not a function. Name one that takes the point.')
        return builder

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> Fixtures:
        return Fixtures(Catalog.of(suite.data["agents"]), self._own_builder(services))

    async def build_with(
        self, builder: Callable[..., Any], point: Json, agents: Json | None, cell: CellConfig
    ) -> Decision:
        """Calls the user's builder with as many of its three arguments as it takes."""
        parameters = inspect.signature(builder).parameters.values()
        takes = sum(3 if p.kind == p.VAR_POSITIONAL else p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        built = await offload.call(builder, *deepcopy((point, agents, cell))[:takes])
        if built is None:
            raise NothingToDecide("the builder returned None")
        try:
            decision = msgspec.convert(plain(built), Decision)
        except msgspec.ValidationError as error:
            raise TrialError(
                f"the builder must return a Decision, or a mapping with state and questions: {error}"
            ) from None
        for key, question in decision.questions.items():
            if question.type != "likelihood" and len({option.value for option in question.options}) < 2:
                raise TrialError(f'the builder\'s question "{key}" needs two or more options')
        return decision

    async def ask(
        self, decision: Decision, message: str, suite: Suite, case: Case, target: Target, log: TrialLog
    ) -> Output:
        sampling = {key: log.cell.get(key) for key in _SAMPLING}
        applied = bool(log.cell.get("applySampling"))
        chat = decision_chat(decision, suite.data["prompts"].get(log.cell.get("promptName", DEFAULT_PROMPT_NAME)))
        if applied:
            chat.temperature, chat.seed = sampling["temperature"], sampling["seed"]
        request = DecisionRequest(
            cell=CellConfig({key: value for key, value in log.cell.items() if applied or key not in _SAMPLING}),
            case_id=case.id,
            repeat=log.repeat,
            input=message,
            state=decision.state,
            questions=plain(decision.questions),
            point=case.input,
            chat=chat,
        )
        log.trace.append({"stage": "decision", "state": request.state, "questions": request.questions})
        reply = await target.respond(request, log)
        latency = log.latency_ms()
        try:
            output = read_answers(decision.questions, reply.get("answers"))
        except TrialError as error:
            raise TrialError(str(error), {"reply": reply["reply"]} if "reply" in reply else error.output) from None
        reason = None if applied else "production sends no sampling settings; applySampling: true sends them"
        return output | {
            "model": log.ran["model"] or log.cell.get("modelId") or target.context.name,
            "latencyMs": latency,
            "sampling": sampling | {"applied": applied, "reason": reason},
        }


class ProductionView:
    """How production would see one decision: calibrated where it can be, and perhaps too late."""

    def __init__(self, suite: SuiteHeader, output: Output, needs: tuple[str, ...]) -> None:
        """`needs` names the questions that must have a calibration for the model to count as calibrated."""
        self.policy: Json = suite.options["policy"]
        self._fits = suite.options["calibration"].get(output["model"], {})
        self.calibrated = all(question in self._fits for question in needs)
        self.may_act = self.calibrated or not self.policy.get("requireCalibration")
        latency = output["latencyMs"]
        self.late: bool | None = None if latency is None else latency > self.policy["timeoutMs"]

    def value(self, question: str, raw: float) -> float:
        return Platt(*self._fits[question]).apply(raw) if question in self._fits else raw
