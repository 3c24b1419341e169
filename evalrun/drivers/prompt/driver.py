"""Makes one call for each case, and records the step that the reply chose."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evalrun.base.errors import TrialError, UsageError, unknown
from evalrun.base.jsonio import Json, decode, digest, encode, to_text
from evalrun.base.schema import as_json
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatRequest
from evalrun.contracts.driver import Content, Driver, SuiteSource
from evalrun.contracts.requests import PromptRequest
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions.specs import apply_matrix_file, cell_values
from evalrun.drivers.prompt import scorecard
from evalrun.drivers.prompt.arguments import ArgumentChecker, ToolArguments
from evalrun.drivers.prompt.cases import (
    Mode,
    PromptCaseSpec,
    PromptCell,
    PromptMatrixFile,
    PromptSuiteSpec,
    branches,
    expected_kinds,
)
from evalrun.drivers.prompt.conversation import build_chat, last_user_text, reads_params, tools_of
from evalrun.drivers.prompt.decision import is_envelope, read_decision, read_reply
from evalrun.drivers.prompt.oracles import AgentDecisionMatch, ResponseWellFormed
from evalrun.drivers.prompt.schemas import with_defaults
from evalrun.records.cell_config import CellConfig
from evalrun.records.metrics import Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime.log import TrialLog

_ONLY_IN_AN_ENVELOPE = {"subAgent", "taskComplete", "payloadChange"}


class PromptDriver(Driver):
    """One model call, judged on the step that it chose."""

    name = "prompt"
    request_kind = "prompt"
    suite_model = PromptSuiteSpec
    cell_model = PromptCell
    case_model = PromptCaseSpec
    oracles = {AgentDecisionMatch.name: 0.7, ResponseWellFormed.name: 0.3}
    metrics = scorecard.SPECS

    def __init__(self) -> None:
        self._arguments = ArgumentChecker()

    def load(self, spec: PromptSuiteSpec, source: SuiteSource) -> Content:
        apply_matrix_file(spec, spec.matrix_file, PromptMatrixFile, source)
        data: Json = {"tools": [tool.model_dump() for tool in spec.tools], "prompts": {}}
        prompt_files = {file: _read_prompt(file, "promptFile", source) for file in cell_values(spec, "prompt_file")}
        if prompt_files:
            data["promptFiles"] = prompt_files
        cells_set_prompts = bool(prompt_files) or _cells_set_template_data(spec)
        options: Json = {}
        cases = []
        for place, value in source.listed(spec.cases, "cases", spec.cases_file):
            written = source.parse(PromptCaseSpec, value, place)
            if written is None or not source.claim(written.id.casefold(), place):
                continue
            case_input = _input_of(written)
            if written.agent and written.agent not in data["prompts"]:
                data["prompts"][written.agent] = _read_prompt(f"prompts/{written.agent}.md", "agent", source)
            try:
                if cells_set_prompts or reads_params(case_input, data):
                    # The whole chat is then tried with each cell, in `check`.
                    options["promptsVary"] = True
                    headline = last_user_text(case_input)
                else:
                    headline = _last_user_turn(build_chat(case_input, data, CellConfig())[0])
            except TrialError as error:
                source.problem(place, f"{error}. Correct the case or its prompt.")
                continue
            if spec.ignore_case:
                written.expect.ignore_case()
            case = written.to_case(case_input, written.expect.as_json())
            case.headline = excerpt(headline)
            cases.append(case)
        return Content(cases, data, options)

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        readiness = super().check(suite, cell, target, services)
        chats = _digests_of_chats(suite, cell) if suite.options.get("promptsVary") else []
        return replace(readiness, sent=digest(chats, _sent_beside_the_chat(cell, target)))

    def validate(self, suite: Suite) -> list[str]:
        doubts = [f"{case.id}: {doubt}" for case in suite.cases for doubt in _doubts(suite, case)]
        return [f"{suite.path}: {doubt}." for doubt in (*doubts, *_faulty_schemas(suite))]

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: None, log: TrialLog) -> Output:
        chat, names = build_chat(case.input, suite.data, log.cell)
        request = PromptRequest(
            cell=log.cell, case_id=case.id, repeat=log.repeat, input=_last_user_turn(chat), chat=chat
        )
        # As JSON, since a Python target's tuple is a list to a matcher.
        reported = decode(encode((await target.respond(request, log)).get("reply")))
        mode: Mode = "envelope" if is_envelope(reported) else log.cell.get("toolCallingMode", "native")
        reply = read_reply(reported, envelope=mode != "native")
        calls = to_text(reply.tool_calls) if reply.tool_calls else ""
        return {
            "reply": reply.text or reply.refusal or calls,
            "finish": "filtered" if reply.refusal else reply.finish,
            "decision": read_decision(reply, names, mode),
        }

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        decision, tools = output["decision"], tools_of(case.input, suite.data)
        output.pop("paramsWithDefaults", None)
        if completed := _params_with_defaults(decision["actions"], tools):
            output["paramsWithDefaults"] = completed
        facts = {
            "kind": decision["kind"],
            "called": sorted({action["name"][:100] for action in decision["actions"]})[:20],
        }
        # Where the suite lists no tools, the target brings its own, which are unknown here.
        if decision["actions"] and (suite.data["tools"] or "tools" in case.input):
            output["arguments"] = verdict = self._arguments.verdict(decision, tools)
            if verdict["valid"] is None:
                facts["unchecked"] = verdict["problems"][0]
            else:
                facts["validArguments"] = verdict["valid"]
        return facts

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        return scorecard.trial_values(case, trial)

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        return ("wellFormedRate",)

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str | None:
        if any(check.oracle == ResponseWellFormed.name and not check.passed for check in checks):
            return "format"
        if any(check.oracle == ToolArguments.name and not (check.passed or check.advisory) for check in checks):
            return "arguments"
        return None

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        return scorecard.summarise(cell, cases, trials)


def _params_with_defaults(actions: list[Json], tools: list[Json]) -> list[Json] | None:
    """For each action, what its tool would get. None when no default applies."""
    schemas = {tool["name"]: tool["parameters"] for tool in tools}
    completed = [with_defaults(schemas.get(action["name"]), action["params"]) for action in actions]
    return None if completed == [action["params"] for action in actions] else completed


def _input_of(written: PromptCaseSpec) -> Json:
    case_input: Json = as_json(written.input.as_json())
    if written.agent:
        case_input["agent"] = written.agent
    case_input.setdefault("conversationMessages", [])
    if written.input.tools is not None:
        case_input["tools"] = [tool.model_dump() for tool in written.input.tools]
    return case_input


def _cells_set_template_data(spec: PromptSuiteSpec) -> bool:
    is_swept = any(key.startswith(("templateData", "template_data")) for key in spec.matrix)
    return is_swept or any(cell.template_data for cell in spec.listed_cells())


def _digests_of_chats(suite: Suite, cell: Cell) -> list[str]:
    """Builds each case's chat for this cell, before any call. Raises UsageError."""
    digests = []
    for case in suite.cases:
        try:
            chat, _ = build_chat(case.input, suite.data, cell.view())
        except TrialError as error:
            raise UsageError(f"{case.id}: {error}. Correct the case, its prompt or the cell.") from None
        digests.append(digest(chat))
    return digests


def _sent_beside_the_chat(cell: Cell, target: Target) -> object:
    """What else the system is told of a cell. A model never sees `params`, but a user's target may."""
    config = {key: value for key, value in cell.config.items() if key not in ("promptFile", "templateData")}
    if target.name == "builtin":
        config.pop("params", None)
    return target.check(CellConfig({"label": "", "params": {}} | config)).sent or config


def _read_prompt(file: str, key: str, source: SuiteSource) -> str:
    text = source.text(file, key)
    if text is not None and not text.strip():
        source.problem(source.place(key), f"{file}: is empty. Fill it in.")
    return text or ""


def _doubts(suite: Suite, case: Case) -> Iterator[str]:
    """What would make a case fail whatever the model does."""
    native = [cell.label for cell in suite.cells if cell.config.get("toolCallingMode", "native") == "native"]
    kinds = expected_kinds(case.expected)
    if native and _ONLY_IN_AN_ENVELOPE.issuperset(kinds):
        yield f"only an envelope can say {' or '.join(kinds)}, so {native[0]} cannot pass"
    tools = [tool["name"] for tool in tools_of(case.input, suite.data)]
    expected = [action["name"] for branch in branches(case.expected) for action in branch.get("actions", ())]
    for name in dict.fromkeys(expected):
        if tools and name not in tools:
            yield f"expects an {unknown('tool', name, tools).rstrip('.')}"


def _faulty_schemas(suite: Suite) -> Iterator[str]:
    tools = {digest(tool): tool for case in suite.cases for tool in tools_of(case.input, suite.data)}
    if tools:
        from evalrun.drivers.prompt.validator import fault_in

        for tool in tools.values():
            if fault := fault_in(tool["parameters"]):
                yield f"the parameters of {tool['name']} are no JSON Schema, so its calls cannot be checked: {fault}"


def _last_user_turn(chat: ChatRequest) -> str:
    return next((message["content"] for message in reversed(chat.messages) if message["role"] == "user"), "")
