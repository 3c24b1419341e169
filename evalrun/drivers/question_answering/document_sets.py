"""What a trial keeps of the documents that it retrieved, and what that says about a whole cell."""

from collections.abc import Iterator, Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact
from evalrun.base.text import excerpt
from evalrun.drivers.question_answering.expected import document_grades, relevant_documents
from evalrun.drivers.question_answering.retrieved import document_ranking
from evalrun.records.corpus import Corpus
from evalrun.records.suite import Case
from evalrun.records.trial import Output, TrialSummary

_MOST_IDS_KEPT = 10
_LONGEST_ID_KEPT = 300


def document_facts(case: Case, output: Output, corpus: Corpus | None) -> Json | None:
    grades = document_grades(case)
    ranking = document_ranking(output) if grades else None
    if ranking is None:
        return None
    relevant = set(relevant_documents(case))
    facts: Json = {
        "relevantDocuments": len(relevant),
        "retrievedDocuments": len(ranking),
        "relevantRetrieved": len(relevant.intersection(ranking)),
    }
    files = corpus.files.keys() if corpus else set()
    all_name_files = not files.isdisjoint(ranking) and not files.isdisjoint(grades)
    if grades.keys().isdisjoint(ranking) and not all_name_files:
        facts["unmatchedIds"] = [redact(document)[:_LONGEST_ID_KEPT] for document in ranking[:_MOST_IDS_KEPT]]
    return facts


def recall_and_precision(facts: Json) -> tuple[float, float]:
    found = facts["relevantRetrieved"]
    return found / facts["relevantDocuments"], found / max(1, facts["retrievedDocuments"])


def id_warnings(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> Iterator[str]:
    """Ids that never match are nearly always of another kind, such as a chunk's for a document's."""
    returned = [(trial.case, trial.facts) for trial in trials if trial.facts and trial.facts.get("retrievedDocuments")]
    if not returned or not all("unmatchedIds" in facts for _, facts in returned):
        return
    known = {document for case in cases.values() for document in document_grades(case)}
    if all(known.isdisjoint(facts["unmatchedIds"]) for _, facts in returned):
        case, facts = returned[0]
        seen, expected = facts["unmatchedIds"][0], next(iter(document_grades(cases[case])))
        remedy = "Check the target's documentId"
        if tail := max((name for name in known if seen.endswith(f"/{name}")), key=len, default=None):
            remedy = f'Have the target drop "{excerpt(seen.removesuffix(tail), 80)}", or add it to the expected ids'
        yield (
            f'no returned id is among the expected ones: the target returns "{excerpt(seen, 80)}", and the suite '
            f'expects "{excerpt(expected, 80)}". {remedy}'
        )
