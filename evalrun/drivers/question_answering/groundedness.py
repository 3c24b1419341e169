"""Whether an answer keeps to its passages, and cites the right ones, by words alone."""

from collections.abc import Sequence

from evalrun.base.text import excerpt, plural
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.contracts.outputs import Answer, Passage
from evalrun.drivers.question_answering.refusal import phrases_of_suite
from evalrun.drivers.question_answering.retrieval import has_bare_ids, passages_in
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from evalrun.scoring.citations import Citations
from evalrun.scoring.claims import Claim
from evalrun.scoring.groundedness import claims_to_support, grounding, sound_citations

_MOST_SHOWN = 20
_KEYS_THAT_NAME = ("title", "source", "url", "uri", "link", "name", "file_name", "filename", "path", "chunk_id")


def citations_in(answer: str, output: Answer) -> Citations:
    return Citations(answer, lambda: list(map(_names, passages_in(output) or ())))


def _names(passage: Passage) -> list[str]:
    metadata = passage["metadata"] or {}
    names = [passage["id"], *map(metadata.get, _KEYS_THAT_NAME)]
    return [name for name in names if isinstance(name, str)]


def blank_answer(*metrics: str) -> Check:
    """It scores 0, or to say nothing would be the way to pass a gate."""
    return Check(passed=False, message="the answer is blank", field="answer", values=dict.fromkeys(metrics, 0.0))


def mark_unsupported(check: Check, sentences: Sequence[tuple[str, float]], total: int) -> Check:
    """Names and marks those of the answer's `total` sentences, each given with its support."""
    if sentences:
        shown = sentences[:_MOST_SHOWN]
        counted = f"{len(sentences)} of {plural(total, 'sentence')}"
        check.message = f'the passages do not support {counted}: "{excerpt(shown[0][0], 120)}"'
        check.field, check.found, check.unwanted = "answer", tuple(text for text, _ in shown), True
        check.details = {"unsupported": [{"text": text, "support": round(support, 2)} for text, support in shown]}
    return check


class _ClaimOracle(Oracle[Answer]):
    decisions = ("question-answering",)

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError("it has no settings.")
        self._refusals = phrases_of_suite(context.options)


class Groundedness(_ClaimOracle):
    """Each sentence of the answer is made of its passages' words and numbers."""

    name = "groundedness"
    metrics = (MetricSpec(name="groundedness", label="Groundedness"),)

    async def check(self, case: Case, output: Answer) -> Check | None:
        answer, passages = self.reported(output, "answer"), output.get("context")
        # What was not reported may be the very passage that supports it.
        if passages is None or has_bare_ids(output):
            return None
        grounded = grounding(case.input, answer, passages, citations_in(answer, output), self._refusals)
        if grounded is None:
            return None
        sentences, value = grounded.sentences, grounded.value
        if not sentences:
            return blank_answer("groundedness")
        unsupported = [sentence for sentence in sentences if not sentence.is_supported]
        check = Check(passed=not unsupported, score=value, values={"groundedness": value})
        mark_unsupported(check, [(one.claim.text, one.support) for one in unsupported], len(sentences))
        if not passages:
            check.message += " (nothing was retrieved)"
        elif unsupported and unsupported[0].unknown_numbers:
            check.message += f" (they lack the number {excerpt(unsupported[0].unknown_numbers[0], 40)})"
        return check


class CitationSupport(_ClaimOracle):
    """Each sentence cites a passage that supports it, and no other."""

    name = "citations"
    metrics = (
        MetricSpec(name="citationPrecision", label="Citation precision"),
        MetricSpec(name="citationRecall", label="Citation recall"),
    )

    async def check(self, case: Case, output: Answer) -> Check | None:
        answer = self.reported(output, "answer")
        self.reported(output, "context")
        if has_bare_ids(output):
            return None
        citations = citations_in(answer, output)
        claims = claims_to_support(case.input, answer, citations, self._refusals)
        if claims is None:
            return None
        if not claims:
            return blank_answer("citationRecall")
        texts = [passage["text"] or "" for passage in passages_in(output) or ()]
        faults = [_faults(case.input, claim, citations, texts) for claim in claims]
        return _citation_check(claims, faults)


def _faults(question: str, claim: Claim, citations: Citations, texts: Sequence[str]) -> list[str]:
    """For each source that the claim cites, what is wrong with that. Empty for a sound citation."""
    cited = {label: [texts[place] for place in citations.passages_cited(label)] for label in claim.cited}
    faults = []
    for label, is_sound in zip(cited, sound_citations(question, claim, list(cited.values())), strict=True):
        why = "does not support it" if cited[label] else "is no passage"
        faults.append("" if is_sound else f"[{excerpt(label, 80)}] {why}")
    return faults


def _citation_check(claims: Sequence[Claim], faults: Sequence[list[str]]) -> Check:
    given = sum(map(len, faults))
    sound = sum(own.count("") for own in faults)
    recall = sum("" in own for own in faults) / len(claims)
    values = {"citationPrecision": sound / given if given else None, "citationRecall": recall}
    faulty = [
        {"text": claim.text, "fault": "; ".join(filter(None, own)) or "it cites nothing"}
        for claim, own in zip(claims, faults, strict=True)
        if any(own) or not own
    ]
    check = Check(passed=not faulty, score=recall, values=values)
    if faulty:
        shown = faulty[:_MOST_SHOWN]
        counted = f"{len(faulty)} of {plural(len(claims), 'sentence')}"
        example = f'"{excerpt(shown[0]["text"], 120)}" ({shown[0]["fault"]})'
        check.message = f"{counted} with a missing or wrong citation: {example}"
        check.field, check.found, check.unwanted = "answer", tuple(one["text"] for one in shown), True
        check.details = {"sentences": shown}
    return check
