"""Makes one call for each case, and records the step that the reply chose."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evalrun.base.errors import TrialError, unknown
from evalrun.base.jsonio import Json, decode, encode, plain, to_text
from evalrun.base.schema import as_json
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatRequest
from evalrun.contracts.driver import Content, Driver, SuiteSource
from evalrun.contracts.requests import PromptRequest
from evalrun.contracts.target import Target
from evalrun.drivers import tallies
from evalrun.drivers.prompt.cases import PromptCaseSpec, PromptCell, PromptSuiteSpec
from evalrun.drivers.prompt.conversation import build_chat, tools_of
from evalrun.drivers.prompt.oracles import AgentDecisionMatch, ResponseWellFormed
from evalrun.drivers.prompt.step import is_envelope, read_reply, read_step
from evalrun.records.cell_config import CellConfig
from evalrun.records.metrics import Metric, MetricSpec, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime.log import TrialLog
from evalrun.scoring import measure

_ONLY_IN_AN_ENVELOPE = ("subAgent", "taskComplete", "payloadChange")


class PromptDriver(Driver):
    """One model call, judged on the step that it chose."""

    name = "prompt"
    request_kind = "prompt"
    suite_model = PromptSuiteSpec
    cell_model = PromptCell
    case_model = PromptCaseSpec
    oracles = {AgentDecisionMatch.name: 0.7, ResponseWellFormed.name: 0.3}
    metrics = (
        MetricSpec(name="passRate", label="Pass rate", unit="rate", headline=True, per_case=True),
        MetricSpec(name="kindAccuracy", label="Right kind", unit="rate", headline=True),
        MetricSpec(name="wellFormedRate", label="Well formed", unit="rate", headline=True),
        tallies.AGREEMENT,
    )

    def load(self, spec: PromptSuiteSpec, source: SuiteSource) -> Content:
        data: Json = {"tools": [tool.model_dump() for tool in spec.tools], "prompts": {}}
        cases = []
        for place, value in source.listed(spec.cases, "cases", spec.cases_file):
            written = source.parse(PromptCaseSpec, value, place)
            if written is None or not source.claim(written.id.casefold(), place):
                continue
            case_input = as_json(written.input.as_json()) | ({"agent": written.agent} if written.agent else {})
            case_input.setdefault("conversationMessages", [])
            if written.input.tools is not None:
                case_input["tools"] = [tool.model_dump() for tool in written.input.tools]
            if written.agent and written.agent not in data["prompts"]:
                data["prompts"][written.agent] = _read_prompt(written.agent, source)
            try:
                chat, _ = build_chat(case_input, data, CellConfig())
            except TrialError as error:
                source.problem(place, f"{error}. Correct the case or its prompt.")
                continue
            cases.append(case := written.to_case(case_input, written.expect.as_json()))
            case.headline = excerpt(_last_user_turn(chat))
        return Content(cases, data)

    def validate(self, suite: Suite) -> list[str]:
        return [f"{suite.path}: {case.id}: {doubt}." for case in suite.cases for doubt in _doubts(suite, case)]

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: None, log: TrialLog) -> Output:
        chat, names = build_chat(case.input, suite.data, log.cell)
        request = PromptRequest(
            cell=log.cell, case_id=case.id, repeat=log.repeat, input=_last_user_turn(chat), chat=chat
        )
        # As JSON, since a Python target's tuple is a list to a matcher.
        reported = decode(encode((await target.respond(request, log)).get("reply")))
        envelope = log.cell.get("toolCallingMode") == "envelope" or is_envelope(reported)
        reply = read_reply(reported, envelope=envelope)
        return {
            "reply": reply.text or reply.refusal or (to_text(plain(reply.tool_calls)) if reply.tool_calls else ""),
            "finish": "filtered" if reply.refusal else reply.finish,
            "decision": read_step(reply, names, envelope=envelope),
        }

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        step = output["decision"]
        return {"kind": step["kind"], "called": sorted({action["name"][:100] for action in step["actions"]})[:20]}

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str | None:
        return "format" if any(c.oracle == ResponseWellFormed.name and not c.passed for c in checks) else None

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        steps = [(trial.case, trial.facts) for trial in trials if trial.scored and trial.facts]
        errors = sum(trial.errored for trial in trials)
        wanted = {case: _kinds(cases[case].expected) for case, _ in steps}
        well_formed = (
            (t.case, c.passed) for t in trials if t.scored for c in t.checks if c.oracle == ResponseWellFormed.name
        )
        metrics: dict[str, Metric] = {
            "kindAccuracy": measure.rate(((case, step["kind"] in wanted[case]) for case, step in steps), errors=errors),
            "wellFormedRate": measure.rate(well_formed, errors=errors),
            "agreement": tallies.agreement(((case, (step["kind"], *step["called"])) for case, step in steps), {}),
        }
        if not steps:
            return Scorecard(metrics)
        accepted = Counter(kind for case, _ in steps for kind in wanted[case])
        metrics["kindAccuracy"].chance = max(accepted.values()) / len(steps)
        matrix = tallies.confusion(
            "Confusion matrix", ((" or ".join(wanted[case]), step["kind"]) for case, step in steps)
        )
        card = Scorecard(metrics, [matrix])
        is_native = cell.config.get("toolCallingMode") != "envelope"
        if is_native and "action" in accepted and not any(step["called"] for _, step in steps):
            card.warnings.append("it never called a tool; some servers silently drop tools that the model cannot use")
        return card


def _read_prompt(agent: str, source: SuiteSource) -> str:
    file = f"prompts/{agent}.md"
    text = source.text(file, "agent")
    if text is not None and not text.strip():
        source.problem(source.place("agent"), f"{file}: is empty. Fill it in.")
    return text or ""


def _doubts(suite: Suite, case: Case) -> Iterator[str]:
    """What would make a case fail whatever the model does."""
    native = [cell.label for cell in suite.cells if cell.config.get("toolCallingMode") != "envelope"]
    if native and set(kinds := _kinds(case.expected)) <= set(_ONLY_IN_AN_ENVELOPE):
        yield f"only an envelope can say {' or '.join(kinds)}, so {native[0]} cannot pass"
    tools = [tool["name"] for tool in tools_of(case.input, suite.data)]
    expected = [action["name"] for branch in _branches(case.expected) for action in branch.get("actions", ())]
    for name in dict.fromkeys(expected):
        if tools and name not in tools:
            yield f"expects an {unknown('tool', name, tools).rstrip('.')}"


def _last_user_turn(chat: ChatRequest) -> str:
    return next((message["content"] for message in reversed(chat.messages) if message["role"] == "user"), "")


def _branches(expect: Json) -> list[Json]:
    return [leaf for branch in expect["anyOf"] for leaf in _branches(branch)] if expect.get("anyOf") else [expect]


def _kinds(expect: Json) -> list[str]:
    return sorted({branch["kind"] for branch in _branches(expect)})
