"""What a target retrieved, against the documents and the evidence that a case expects."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from evalrun.base.errors import Unreported, listing
from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact
from evalrun.base.text import excerpt
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.contracts.outputs import Answer, Passage, reported_steps
from evalrun.drivers.question_answering.expected import document_grades, document_groups, evidence, same_form
from evalrun.records.corpus import Corpus
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, TrialSummary
from evalrun.scoring.folding import count_words
from evalrun.scoring.ranking import Ranked, rank_documents, ranking_metric

_MOST_SHOWN = 5
_MOST_IDS_KEPT = 10
_LONGEST_ID_KEPT = 300


def passages_in(output: Answer) -> list[Passage] | None:
    """In the order returned. None when the target reports no context."""
    if "passages" in output:
        return output["passages"]
    texts = output.get("context")
    if texts is None:
        return None
    return [Passage(id=None, text=text, score=None, metadata=None) for text in texts]


def has_bare_ids(output: Answer) -> bool:
    """Whether a passage has no text, so that nothing can be shown to be absent."""
    return any(passage["text"] is None for passage in output.get("passages", ()))


class _RetrievalOracle(Oracle[Answer]):
    decisions = ("question-answering",)
    category = "CTX"

    def passages(self, output: Answer) -> list[Passage]:
        self.reported(output, "context")
        return passages_in(output) or []

    def ranking(self, passages: Sequence[Passage]) -> list[str]:
        """Unknown ids are an error, and never a score of 0."""
        ranking = _document_ranking(passages)
        if ranking is None:
            nameless = sum(passage["id"] is None for passage in passages)
            raise Unreported(
                f"the target reports no document id for {nameless} of its {len(passages)} passages, and this case "
                'expects documents. Give each passage an "id", set the target\'s documentId to its path in a passage '
                f'(or to "@" for a list of bare ids), or pass --ignore-check {self.name_in_suite}.'
            )
        return ranking

    def ranked_by_evidence(self, case: Case, passages: Sequence[Passage]) -> Ranked:
        if textless := sum(passage["text"] is None for passage in passages):
            raise Unreported(
                f"{textless} of {len(passages)} passages have no text, and this case expects evidence. "
                f'Correct the target\'s "context" path, or pass --ignore-check {self.name_in_suite}.'
            )
        return _ranked_by_evidence(case, passages)


class _RecallOracle(_RetrievalOracle):
    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._need = context.config.get("need", "all")
        if context.config.keys() - {"need"} or self._need not in ("all", "any"):
            raise ValueError('its only setting is "need", which is "all" or "any".')

    def verdict(self, wanted: Sequence[Sequence[str]], ranked: Ranked) -> Check:
        found = len(ranked.found_at)
        if found == len(wanted) or (found and self._need == "any"):
            return Check(passed=True, field="context")
        missing = (_either(one) for place, one in enumerate(wanted) if place not in ranked.found_at)
        message = f"missing {listing(missing, _MOST_SHOWN)}"
        return Check(passed=False, score=found / len(wanted), message=message, field="context")


class DocumentRecall(_RecallOracle):
    """Every relevant document was retrieved, or any one of them."""

    name = "document-recall"

    async def check(self, case: Case, output: Answer) -> Check | None:
        groups, _ = document_groups(case)
        if not groups:
            return None
        ranking = self.ranking(self.passages(output))
        check = self.verdict(groups, _ranked_by_documents(case, ranking))
        if not check.passed:
            check.message += f"; retrieved {listing((_either([document]) for document in ranking), _MOST_SHOWN)}"
        return check


class EvidenceRecall(_RecallOracle):
    """The passages hold every quote of the evidence, or any one of them."""

    name = "evidence-recall"

    async def check(self, case: Case, output: Answer) -> Check | None:
        if not (quotes := evidence(case)):
            return None
        ranked = self.ranked_by_evidence(case, self.passages(output))
        check = self.verdict([[excerpt(wording, 120) for wording in quote] for quote in quotes], ranked)
        if not check.passed:
            missed = [quote[0] for place, quote in enumerate(quotes) if place not in ranked.found_at]
            check.details = {"missedEvidence": missed}
        check.found = tuple(wording for place in ranked.found_at for wording in quotes[place])
        return check


class Ranking(_RetrievalOracle):
    """recall@K, precision@K, hit@K, mrr, mrr@K, map and ndcg@K: by document, or else by passage."""

    name = "ranking"
    metrics = tuple(MetricSpec(name=name) for name in ("recall@5", "precision@5", "hit@5", "mrr", "map", "ndcg@10"))

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError('it has no settings. Name the metrics that you want under "metrics".')
        self._wanted = {metric.name: metric for spec in context.metrics if (metric := ranking_metric(spec.name))}

    @classmethod
    def metric_called(cls, name: str) -> MetricSpec | None:
        metric = ranking_metric(name)
        return MetricSpec(name=metric.name) if metric else None

    async def check(self, case: Case, output: Answer) -> dict[str, float] | None:
        if "documents" not in case.expected and "evidence" not in case.expected:
            return None
        searches = [self._ranked(case, passages) for passages in _searches(output, self.passages(output))]
        return {name: max(map(metric.value, searches)) for name, metric in self._wanted.items()}

    def _ranked(self, case: Case, passages: Sequence[Passage]) -> Ranked:
        if "documents" in case.expected:
            return _ranked_by_documents(case, self.ranking(passages))
        return self.ranked_by_evidence(case, passages)


class ContextSize(Oracle[Answer]):
    """The words in all that was retrieved."""

    name = "context-size"
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="contextWords", label="Context words", unit="count", quality=False, higher_is_better=False),
    )

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError("it has no settings.")

    async def check(self, case: Case, output: Answer) -> dict[str, float] | None:
        texts = output.get("context")
        if texts is None or has_bare_ids(output):
            return None
        return {"contextWords": sum(map(count_words, texts))}


def _searches(output: Answer, passages: list[Passage]) -> list[list[Passage]]:
    """Where the context is what an agent's searches returned, the second search does not rank below the first."""
    retrievals = [step for step in reported_steps(output) or () if step["kind"] == "retrieval"]
    searches = [step["result"] for step in retrievals if isinstance(step.get("result"), list)]
    if len(searches) < 2:
        return [passages]
    searched = dict.fromkeys((passage["id"], passage["text"]) for search in searches for passage in search)
    given = dict.fromkeys((passage["id"], passage["text"]) for passage in passages)
    return searches if list(searched) == list(given) else [passages]


def _document_ranking(passages: Sequence[Passage]) -> list[str] | None:
    """Each document once, at the place of its first passage. None unless every passage has an id."""
    ids = [same_form(passage["id"]) for passage in passages if passage["id"] is not None]
    return list(dict.fromkeys(ids)) if len(ids) == len(passages) else None


def _ranked_by_documents(case: Case, ranking: Sequence[str]) -> Ranked:
    return rank_documents(ranking, *document_groups(case))


def _ranked_by_evidence(case: Case, passages: Sequence[Passage]) -> Ranked:
    return _ranked_texts(tuple(passage["text"] or "" for passage in passages), tuple(map(tuple, evidence(case))))


# A trial's facts, its check and its ranking metrics each ask for the same.
@lru_cache(maxsize=32)
def _ranked_texts(texts: tuple[str, ...], quotes: tuple[tuple[str, ...], ...]) -> Ranked:
    from evalrun.scoring.evidence import rank_passages

    return rank_passages(texts, quotes)


def _either(alternatives: Sequence[str]) -> str:
    return " or ".join(f'"{one}"' for one in alternatives)


def retrieval_facts(case: Case, output: Answer, corpus: Corpus | None) -> Json:
    """The counts that a trial keeps, for context recall and precision, and for `id_warnings`."""
    facts: Json = {}
    if "documents" in case.expected:
        facts |= _document_facts(case, output, corpus)
    if "evidence" in case.expected and (passages := passages_in(output)) is not None and not has_bare_ids(output):
        ranked = _ranked_by_evidence(case, passages)
        facts["quotes"], facts["quotesRetrieved"] = len(ranked.grades), len(ranked.found_at)
        facts["passages"], facts["passagesWithQuotes"] = ranked.length, len(ranked.relevant_ranks)
    return facts


def _document_facts(case: Case, output: Answer, corpus: Corpus | None) -> Json:
    passages = passages_in(output)
    ranking = None if passages is None else _document_ranking(passages)
    if ranking is None:
        return {}
    ranked = _ranked_by_documents(case, ranking)
    facts: Json = {
        "relevantDocuments": len(ranked.grades),
        "retrievedDocuments": ranked.length,
        "relevantRetrieved": len(ranked.found_at),
    }
    if len(ranked.relevant_ranks) != len(ranked.found_at):
        facts["alternativesRetrieved"] = len(ranked.relevant_ranks)
    graded = set(map(same_form, document_grades(case)))
    if graded.isdisjoint(ranking):
        files = corpus.files.keys() if corpus else set()
        if files.isdisjoint(ranking) or files.isdisjoint(graded):
            facts["unmatchedIds"] = [redact(document)[:_LONGEST_ID_KEPT] for document in ranking[:_MOST_IDS_KEPT]]
    return facts


def recall_and_precision(facts: Json, checks: Collection[str]) -> tuple[float, float] | None:
    """By the finer of the two checks that ran, if either did."""
    if EvidenceRecall.name in checks and "quotes" in facts:
        return facts["quotesRetrieved"] / facts["quotes"], facts["passagesWithQuotes"] / max(1, facts["passages"])
    if DocumentRecall.name in checks and facts.get("relevantDocuments"):
        found: int = facts["relevantRetrieved"]
        relevant: int = facts.get("alternativesRetrieved", found)
        return found / facts["relevantDocuments"], relevant / max(1, facts["retrievedDocuments"])
    return None


def id_warnings(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> Iterator[str]:
    """Ids that never match are nearly always of another kind, such as a chunk's for a document's."""
    returned = [(trial.case, trial.facts) for trial in trials if trial.facts and trial.facts.get("retrievedDocuments")]
    if not returned or not all("unmatchedIds" in facts for _, facts in returned):
        return
    known = {same_form(document) for case in cases.values() for document in _graded_in(case)}
    if not all(known.isdisjoint(facts["unmatchedIds"]) for _, facts in returned):
        return
    case, facts = returned[0]
    seen, expected = facts["unmatchedIds"][0], _graded_in(cases[case])[0]
    remedy = "Check the target's documentId"
    if tail := max((name for name in known if seen.endswith(f"/{name}")), key=len, default=None):
        remedy = f'Have the target drop "{excerpt(seen.removesuffix(tail), 80)}", or add it to the expected ids'
    yield (
        f'no returned id is among the expected ones: the target returns "{excerpt(seen, 80)}", and the suite '
        f'expects "{excerpt(expected, 80)}". {remedy}'
    )


def _graded_in(case: Case) -> list[str]:
    return [document for turn in case.by_turn() for document in document_grades(turn)]
