"""What other tools and people call the columns of a test set, and the id of a question that has none."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from evalrun.base.errors import UsageError, listing, unknown
from evalrun.base.jsonio import digest
from evalrun.loading.table_text import squashed

ID = ("id", "qid", "question_id", "query_id", "case_id", "test_id")
INPUT = ("input", "question", "query", "user_input", "questions", "inputs", "user_query", "user_question")
REFERENCE = (
    *("reference", "ground_truth", "expected_output", "expected_answer", "reference_answer", "gold_answer"),
    *("ground_truths", "ground_truth_answer", "golden_answer", "golden_answers", "correct_answer", "ideal_answer"),
    *("expected_response", "expected_answers", "reference_answers", "expected"),
)
DOCUMENTS = (
    *("reference_context_ids", "document_ids", "document_id", "doc_ids", "doc_id", "relevant_documents"),
    *("relevant_docs", "relevant_doc_ids", "relevant_document_ids", "expected_documents", "expected_doc_ids"),
)
RESPONSE = ("response", "actual_output", "output", "actual_answer", "generated_answer", "prediction")
RETRIEVED = ("retrieved_contexts", "retrieval_context", "contexts")
RETRIEVED_IDS = ("retrieved_context_ids", "retrieved_ids", "retrieved_doc_ids", "retrieved_document_ids")


def columns_called(names: Iterable[str], header: Iterable[str]) -> list[str]:
    wanted = {squashed(name) for name in names}
    return [column for column in header if squashed(column) in wanted]


def only_column(names: Iterable[str], header: Iterable[str], key: str, place: str) -> str | None:
    """The column with one of these names. `key` is the one under `columns` that would settle a doubt."""
    found = columns_called(names, header)
    if len(found) > 1:
        raise UsageError(
            f'{place}: "{found[0]}" and "{found[1]}" could both be the {key}. '
            f'Say which, with "columns": {{"{key}": "{found[0]}"}}.'
        )
    return found[0] if found else None


def chosen_columns(chosen: Mapping[str, str], header: Sequence[str], place: str) -> dict[str, str]:
    """From the user's `columns`: each column as the file spells it, with what it is read as."""
    found: dict[str, str] = {}
    for key, name in chosen.items():
        matches = [name] if name in header else columns_called([name], header)
        if len(matches) != 1:
            raise UsageError(f"{place}: columns.{key}: {unknown('column', name, header)}")
        if matches[0] in found:
            raise UsageError(f'{place}: "columns" names "{name}" for {listing([found[matches[0]], key])}. Keep one.')
        found[matches[0]] = key
    return found


def plain_input(text: str) -> str:
    """The same for one question however a spreadsheet or an editor saved it."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def id_from_input(text: str) -> str:
    """Its first words and a digest: `who-keeps-the-north-5f3a9c1e`."""
    text = plain_input(text)
    words = "-".join(re.findall(r"\w+", text[:60].casefold()))
    if len(words) > 20:
        words = words[:21].rpartition("-")[0] or words[:12]
    return f"{words or 'q'}-{digest(text)[:8]}"
