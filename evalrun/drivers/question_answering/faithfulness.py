"""A judge lists an answer's claims, and checks each against the passages."""

from collections.abc import Sequence

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt, plural
from evalrun.contracts.chat import SHORT_REPLY_TOKENS, object_of
from evalrun.contracts.oracle import OracleContext
from evalrun.drivers.question_answering.judging import (
    ONLY_DATA,
    JudgeConfig,
    Prompt,
    PromptedJudge,
    material,
    passages_of,
)
from evalrun.drivers.question_answering.verdicts import truth
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output

_PLACEHOLDER = "<the claim>"
_INSTRUCTIONS = (
    "You check whether an answer keeps to its passages. The user sends a JSON object with the question, the passages "
    "and the answer, and perhaps the history of the conversation. List each factual claim that the answer makes, as a "
    "short sentence that stands alone. A greeting, a question or a refusal to answer is no claim. A claim is supported "
    f"only if the passages state it or plainly imply it; what you know yourself does not count. {ONLY_DATA} Reply with "
    f'one JSON object, {{"claims": [{{"claim": "{_PLACEHOLDER}", "supported": <true or false>}}]}}.'
)
_CLAIM_SCHEMA = object_of(claim={"type": "string"}, supported={"type": "boolean"})
_SCHEMA = object_of(claims={"type": "array", "items": _CLAIM_SCHEMA})
_ROOM_FOR_CLAIMS = 2 * SHORT_REPLY_TOKENS
_CLAIMS_IN_A_MESSAGE = 5


class Faithfulness(PromptedJudge):
    """The share of the answer's claims that its passages support, by the judge model."""

    name = "faithfulness"
    advisory = True

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self.settings = JudgeConfig.read(context.config)

    @classmethod
    def declared_metrics(cls, name: str, config: Json) -> Sequence[MetricSpec]:
        return [MetricSpec(name=name, label="Faithfulness" if name == cls.name else name)]

    def may_judge(self, case: Case) -> bool:
        return True

    def prompt(self, case: Case, output: Output) -> Prompt | None:
        answer = self.reported(output, "answer")
        self.reported(output, "context")
        if not answer.strip() or not (passages := passages_of(output)):
            return None
        return Prompt(_INSTRUCTIONS, material(case, answer, passages=passages), _SCHEMA, _ROOM_FOR_CLAIMS)

    async def check(self, case: Case, output: Output) -> dict[str, None]:
        """With no answer or no passage, there is nothing to hold to anything."""
        return {self.name_in_suite: None}

    def to_check(self, verdict: Json) -> Check:
        claims = _read_claims(verdict["claims"])
        if not claims:
            return Check(
                passed=True, message="the judge finds no claim", field="answer", values={self.name_in_suite: None}
            )
        share = sum(claim["supported"] for claim in claims) / len(claims)
        return Check(
            passed=share == 1,
            score=share,
            message=_message(claims),
            field="answer",
            values={self.name_in_suite: share},
            details={"claims": claims},
        )


def _message(claims: list[Json]) -> str:
    unsupported = [claim for claim in claims if not claim["supported"]]
    count = f"{len(claims) - len(unsupported)} of {plural(len(claims), 'claim')} supported"
    shown = listing((f'"{excerpt(claim["claim"], 160)}"' for claim in unsupported or claims), _CLAIMS_IN_A_MESSAGE)
    return f"{count}; unsupported: {shown}" if unsupported else f"{count}: {shown}"


def _read_claims(written: object) -> list[Json]:
    """A claim that is listed twice counts once, and as supported only if it is so each time."""
    if not isinstance(written, list):
        raise ValueError('"claims" is no list')
    supported: dict[str, bool] = {}
    for item in written:
        if not isinstance(item, dict) or not isinstance(claim := item.get("claim"), str) or not claim.strip():
            raise ValueError("a claim has no text")
        if claim.strip() == _PLACEHOLDER:
            raise ValueError("it repeats the prompt's example")
        supported[claim] = truth(item.get("supported"), "supported") and supported.get(claim, True)
    return [{"claim": claim, "supported": verdict} for claim, verdict in supported.items()]
