"""SQuAD and HotpotQA, as published and as Hugging Face's datasets saves them."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from evalrun.base.jsonio import Json, digest
from evalrun.base.schema import OpenModel, Text
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.source import Source
from evalrun.loading.validation import validated

Records = Sequence[tuple[str, Json]]

_METRICS = ["answerPassRate", "exactMatch", "tokenF1", "contextPassRate", "recall@5", "mrr"]


class _Answer(OpenModel):
    text: Text


class _Question(OpenModel):
    id: Text | None = None
    question: Text
    answers: list[_Answer] = []
    is_impossible: bool = False


class _Paragraph(OpenModel):
    context: Text
    qas: list[_Question] = []


class _Article(OpenModel):
    title: Text = ""
    paragraphs: list[_Paragraph]


class _FlatAnswers(OpenModel):
    text: list[Text] = []


class _FlatQuestion(OpenModel):
    id: Text | None = None
    title: Text = ""
    context: Text
    question: Text
    answers: _FlatAnswers


def _articles(records: Records) -> Iterator[tuple[str, _Article]]:
    for place, record in records:
        if isinstance(record.get("data"), list):
            yield from _articles([(f"{place}: data[{index}]", each) for index, each in enumerate(record["data"])])
        elif "answers" not in record:
            yield place, validated(_Article, record, place)
        else:
            flat = validated(_FlatQuestion, record, place)
            answers = [_Answer(text=text) for text in flat.answers.text]
            question = _Question(id=flat.id, question=flat.question, answers=answers, is_impossible=not answers)
            yield place, _Article(title=flat.title, paragraphs=[_Paragraph(context=flat.context, qas=[question])])


def _is_squad(source: Source) -> bool:
    if not source.records:
        return False
    first = source.records[0][1]
    articles = first.get("data")
    if isinstance(articles, list) and all(isinstance(article, dict) for article in articles):
        return any("paragraphs" in article or "answers" in article for article in articles)
    return "paragraphs" in source.keys or ("context" in source.keys and isinstance(first.get("answers"), dict))


def read_squad(source: Source) -> NewSuite | None:
    if not _is_squad(source):
        return None
    suite = NewSuite("SQuAD", {"metrics": list(_METRICS)})
    for place, article in _articles(source.records):
        for paragraph in article.paragraphs:
            document_id = f"{article.title or 'paragraph'}#{digest(paragraph.context)[:8]}"
            suite.add_document(paragraph.context, document_id, article.title.replace("_", " "))
            for question in paragraph.qas:
                expected: Json = {"unanswerable": True}
                if not question.is_impossible:
                    answers = [answer.text for answer in question.answers if answer.text.strip()]
                    expected = {"answer": answers or None, "documents": [document_id]}
                case = {"id": question.id, "input": question.question.strip(), "group": document_id}
                suite.add_case(case | {"expected": expected}, place)
    suite.notes.append("The paragraphs are documents to be retrieved, where SQuAD hands a system the right one.")
    if any(case["expected"].get("unanswerable") for case in suite.cases.values()):
        suite.kind = "SQuAD 2.0"
        suite.keys["metrics"] += ["refusalRate", "falseRefusalRate"]
        suite.notes.append("A question is unanswerable from its own paragraph. Another document may answer it.")
    return suite


class _TwoHops(OpenModel):
    id: Text | None = Field(default=None, alias="_id")
    question: Text
    answer: Text | None = None
    type: Text | None = None
    level: Text | None = None
    context: list[tuple[Text, list[Text]]] = []
    supporting_facts: list[tuple[Text, int]] = []


def _as_pairs(value: Any, first: str, second: str) -> Any:
    """Hugging Face keeps a list of pairs as a pair of lists."""
    if isinstance(value, dict) and isinstance(value.get(first), list) and isinstance(value.get(second), list):
        return list(zip(value[first], value[second], strict=False))
    return value


def read_hotpotqa(source: Source) -> NewSuite | None:
    if "supporting_facts" not in source.keys and not {"_id", "question", "context"} <= set(source.keys):
        return None
    suite = NewSuite("HotpotQA", {"metrics": list(_METRICS)})
    for place, record in source.records:
        pairs = {
            "context": _as_pairs(record.get("context"), "title", "sentences"),
            "supporting_facts": _as_pairs(record.get("supporting_facts"), "title", "sent_id"),
        }
        question = validated(_TwoHops, record | pairs, place)
        for title, sentences in question.context:
            suite.add_document(" ".join(sentence.strip() for sentence in sentences), title.strip(), title)
        expected = {"answer": question.answer or None, "documents": [title for title, _ in question.supporting_facts]}
        tags = [tag for tag in (question.type, question.level) if tag]
        suite.add_case({"id": question.id, "input": question.question, "tags": tags, "expected": expected}, place)
        if question.supporting_facts:
            suite.lose("the numbers of the supporting sentences (their documents are expected whole)", place)
    suite.notes.append("All questions share one corpus, where HotpotQA gives each its own ten paragraphs.")
    return suite
