"""The share of the answer that its passages support, with no model."""

from evalrun.base.text import excerpt, plural
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.drivers.question_answering.refusal import Refusal, own_phrases
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output

_MOST_SHOWN = 20


class Groundedness(Oracle):
    """Each sentence of the answer is made of its passages' words and numbers."""

    name = "groundedness"
    decisions = ("question-answering",)
    metrics = (MetricSpec(name="groundedness", label="Groundedness"),)

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError("it has no settings.")
        # Looking up any metric imports every oracle, and only runs that use this one should pay for its tables.
        from evalrun.scoring.groundedness import grounding

        self._grounding = grounding
        entries = (entry for entry in context.options.get("oracles", ()) if entry["type"] == Refusal.name)
        self._refusals = [phrase for entry in entries for phrase in own_phrases(entry.get("config", {}))]

    async def check(self, case: Case, output: Output) -> Check | None:
        answer, passages = self.reported(output, "answer"), output.get("context") or ()
        # A passage with no text may be the one that supports it.
        if any(passage["text"] is None for passage in output.get("passages", ())):
            return None
        grounded = self._grounding(case.input, answer, passages, self._refusals)
        if grounded is None:
            return None
        unsupported = [sentence for sentence in grounded.sentences if not sentence.is_supported]
        check = Check(passed=not unsupported, score=grounded.value, values={"groundedness": grounded.value})
        if unsupported:
            shown = unsupported[:_MOST_SHOWN]
            counted = f"{len(unsupported)} of {plural(len(grounded.sentences), 'sentence')}"
            check.message = f'the passages do not support {counted}: "{excerpt(shown[0].text, 120)}"'
            if shown[0].unknown_numbers:
                check.message += f" (they lack the number {excerpt(shown[0].unknown_numbers[0], 40)})"
            check.field, check.found, check.unwanted = "answer", tuple(one.text for one in shown), True
            check.details = {"unsupported": [{"text": one.text, "support": round(one.support, 2)} for one in shown]}
        return check
