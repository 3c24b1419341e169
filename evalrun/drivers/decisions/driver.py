"""What routing and discovery do alike: build the decision, ask it once, and read it as production would."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from evalrun.base.errors import NothingToDecide, TrialError, UsageError
from evalrun.base.jsonio import Json, plain
from evalrun.contracts.driver import Content, DefaultCell, Driver, SuiteSource
from evalrun.contracts.requests import Decision, DecisionRequest
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions import corpus
from evalrun.drivers.decisions.answers import read_answers
from evalrun.drivers.decisions.catalog import Catalog
from evalrun.drivers.decisions.own_builder import OwnBuilder
from evalrun.drivers.decisions.specs import WORD_OVERLAP, DecisionCell, DecisionSuiteSpec, LabelSpec, PointSpec
from evalrun.drivers.decisions.wording import DEFAULT_PROMPT_NAME, decision_chat
from evalrun.records.cell_config import CellConfig
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Output
from evalrun.runtime.log import TrialLog
from evalrun.stats.calibration import Platt

TOLERANCE = 1e-9
_SAMPLING = ("temperature", "seed")


@dataclass
class Fixtures:
    catalog: Catalog
    builder: OwnBuilder | None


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

    @abstractmethod
    def default_decision(self, suite: Suite, case: Case, catalog: Catalog, cell: CellConfig) -> Decision:
        """What the driver's own builder makes of a case. Raises NothingToDecide."""

    def load(self, spec: DecisionSuiteSpec, source: SuiteSource) -> Content:
        corpus.apply_matrix_file(spec, source)
        agents = corpus.read_catalog(spec, source, required=self.needs_catalog)
        catalog = Catalog.of(agents) if agents else None
        cases = corpus.read_cases(
            spec, source, self.point_model, self.label_model, lambda label: self.expectation(label, catalog)
        )
        overrides = spec.policy.as_json() if spec.policy else {}
        for key in sorted(overrides.keys() - self.policy.keys()):
            source.warn(f'{source.place("policy")}: "{key}" has no effect on {self.name} suites.')
        policy = self.policy | overrides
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
        if not self._own_builder(services):
            self._try_prompt(suite, cell.view())
        return Readiness([target.check(cell.view()).identity, services.builders.get(self.name)])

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
                decision_chat(self.default_decision(suite, case, catalog, cell), suite.data["prompts"][name])
            except NothingToDecide:
                continue
            except TrialError as error:
                raise UsageError(f"prompts/{name}.md: {error}. Correct it, or the cell's stateLayout.") from None
            return

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> Fixtures:
        return Fixtures(Catalog.of(suite.data["agents"]), self._own_builder(services))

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
        self._model = output["model"]
        self._fits = suite.options["calibration"].get(self._model, {})
        self._uncalibrated = [question for question in needs if question not in self._fits]
        self.calibrated = not self._uncalibrated
        self.may_act = self.calibrated or not self.policy["requireCalibration"]
        latency = output["latencyMs"]
        self.late: bool | None = None if latency is None else latency > self.policy["timeoutMs"]

    def facts(self) -> Json:
        return {"model": self._model, "late": self.late, "uncalibrated": self._uncalibrated}

    def value(self, question: str, raw: float) -> float:
        return Platt(*self._fits[question]).apply(raw) if question in self._fits else raw
