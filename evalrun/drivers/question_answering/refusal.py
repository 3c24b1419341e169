"""Declining when there is no answer, and only then."""

from evalrun.base.jsonio import Json
from evalrun.contracts.oracle import Judgement, Oracle, OracleContext
from evalrun.contracts.outputs import Answer
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check


def own_phrases(config: Json) -> tuple[str, ...]:
    """The user's wordings of a refusal. Raises ValueError."""
    phrases = config.get("phrases", [])
    if config.keys() - {"phrases"} or not isinstance(phrases, list):
        raise ValueError('its only setting is "phrases", a list of the words in which your system declines.')
    if not all(isinstance(phrase, str) and phrase.strip() for phrase in phrases):
        raise ValueError('each of its "phrases" must be text, and not empty.')
    return tuple(phrases)


def phrases_of_suite(options: Json) -> list[str]:
    """Those that the suite gives to `refusal`, for the other oracles that must know one."""
    entries = [entry for entry in options.get("oracles", ()) if entry["type"] == Refusal.name]
    return [phrase for entry in entries for phrase in own_phrases(entry.get("config", {}))]


class Refusal(Oracle[Answer]):
    """The answer to an unanswerable question declines."""

    name = "refusal"
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="refusalRate", label="Refusal", unit="rate"),
        MetricSpec(name="falseRefusalRate", label="False refusal", unit="rate", higher_is_better=False),
    )

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._phrases = own_phrases(context.config)
        self._counts_false_refusals = any(spec.name == "falseRefusalRate" for spec in context.metrics)

    async def check(self, case: Case, output: Answer) -> Judgement:
        if case.expected.get("unanswerable"):
            words = self._refusal_in(case, self.reported(output, "answer"))
            return Check(
                passed=words is not None,
                message="" if words else "the question is unanswerable, and the answer does not decline",
                field="answer",
                found=(words,) if words else (),
                values={"refusalRate": float(words is not None)},
            )
        if self._counts_false_refusals and (answer := output.get("answer")) is not None:
            return {"falseRefusalRate": float(self._refusal_in(case, answer) is not None)}
        return None

    def _refusal_in(self, case: Case, answer: str) -> str | None:
        # Every question suite builds this oracle, and only those that use it should pay for its patterns.
        from evalrun.scoring.refusals import refusal_in

        return refusal_in(answer, self._phrases, case.input)
