"""The documents that a target retrieved, against those that a case expects."""

from evalrun.base.errors import TrialError, listing
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.drivers.question_answering.expected import document_grades, relevant_documents
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.scoring.ranking import ranking_metric

_MOST_IDS_SHOWN = 5


def document_ranking(output: Output) -> list[str] | None:
    """Each document once, at the place of its first passage. None unless every passage has an id."""
    passages = output.get("passages")
    if passages is None:
        return [] if output.get("context") == [] else None
    ids = [passage["id"] for passage in passages]
    return None if None in ids else list(dict.fromkeys(ids))


class _DocumentOracle(Oracle):
    decisions = ("question-answering",)
    category = "CTX"

    def ranking(self, output: Output) -> list[str]:
        """Unknown ids are an error, and never a score of 0."""
        ranking = document_ranking(output)
        if ranking is not None:
            return ranking
        passages = output.get("passages") or self.reported(output, "context")
        named = sum(passage["id"] is not None for passage in output.get("passages") or ())
        raise TrialError(
            f"the target reports no document id for {len(passages) - named} of its {len(passages)} passages, and this "
            'case expects documents. Give each passage an "id", set the target\'s documentId to its path in a passage '
            f'(or to "@" for a list of bare ids), or pass --ignore-check {self.name_in_suite}.'
        )


class DocumentRecall(_DocumentOracle):
    """Every relevant document was retrieved, or any one of them."""

    name = "document-recall"

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._need = context.config.get("need", "all")
        if context.config.keys() - {"need"} or self._need not in ("all", "any"):
            raise ValueError('its only setting is "need", which is "all" or "any".')

    async def check(self, case: Case, output: Output) -> Check | None:
        if not (relevant := relevant_documents(case)):
            return None
        ranking = self.ranking(output)
        retrieved = set(ranking)
        missing = [document for document in relevant if document not in retrieved]
        found = len(relevant) - len(missing)
        if not missing or (found and self._need == "any"):
            return Check(passed=True, field="context")
        message = f"missing {_quoted(missing)}; retrieved {_quoted(ranking)}"
        return Check(passed=False, score=found / len(relevant), message=message, field="context")


class Ranking(_DocumentOracle):
    """recall@K, precision@K, hit@K, mrr, mrr@K, map and ndcg@K."""

    name = "ranking"
    metrics = tuple(MetricSpec(name=name) for name in ("recall@5", "precision@5", "hit@5", "mrr", "map", "ndcg@10"))

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError('it has no settings. Name the metrics that you want under "metrics".')
        self._wanted = [metric for spec in context.metrics if (metric := ranking_metric(spec.name))]

    @classmethod
    def metric_called(cls, name: str) -> MetricSpec | None:
        metric = ranking_metric(name)
        return MetricSpec(name=metric.name) if metric else None

    async def check(self, case: Case, output: Output) -> dict[str, float] | None:
        if not (grades := document_grades(case)):
            return None
        ranking = self.ranking(output)
        return {metric.name: metric.value(ranking, grades) for metric in self._wanted}


def _quoted(ids: list[str]) -> str:
    return listing((f'"{document}"' for document in ids), _MOST_IDS_SHOWN)
