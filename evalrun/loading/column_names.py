"""What people and other tools call the columns of a table, and what their cells look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evalrun.loading import cell_values


@dataclass(frozen=True)
class Names:
    """The names of one column, from sure to unsure. They compare as `bare_key` spells them."""

    usual: tuple[str, ...] = ()
    """Always read. Never add one: in a file that ran before, a column of that name is the user's own."""
    likely: str = ""
    """A pattern. Such a column is read if there is no usual one and its cells fit, and is kept as metadata too."""
    vague: str = ""
    """A pattern for names that often mean something else."""
    fits: Callable[[Any], bool] = lambda cell: True
    """Whether a filled cell could belong to the column. It may raise ValueError for no."""


_ID_OF_A_DOCUMENT = re.compile(r"\S{1,300}|[^\n]{1,200}\.[A-Za-z]\w{1,4}(#.*)?|([^\s.!?:]+ ){0,5}[^\s.!?:]+")
_FILE_NAME = re.compile(r"[^\n]*\.(pdf|md|txt|html?|docx?|pptx|xlsx|rst|json|csv)(#.*)?", re.IGNORECASE)


def _is_text(cell: Any) -> bool:
    return isinstance(cell_values.read_input(cell).question, str)


def _is_reference(cell: Any) -> bool:
    answers = cell_values.as_list(cell_values.read_references(cell))
    return not any(isinstance(answer, dict | list) for answer in answers)


def _are_ids(cell: Any) -> bool:
    ids = cell_values.flattened(cell_values.read_documents(cell))
    return all(_ID_OF_A_DOCUMENT.fullmatch(str(each)) for each in ids)


def are_file_names(cell: Any) -> bool:
    return all(_FILE_NAME.fullmatch(str(each)) for each in cell_values.flattened(cell_values.read_documents(cell)))


def _are_passages(cell: Any) -> bool:
    quotes = cell_values.flattened(cell_values.read_quotes(cell))
    return not quotes or not all(map(_ID_OF_A_DOCUMENT.fullmatch, quotes))


def _is_flag(cell: Any) -> bool:
    return isinstance(cell_values.read_flag(cell), bool)


def _is_history(cell: Any) -> bool:
    turns = cell_values.read_history(cell)
    return isinstance(turns, list) and all(
        isinstance(turn, dict) and turn.keys() == {"role", "content"} and turn["role"] in cell_values.ROLES.values()
        for turn in turns
    )


def _are_terms(cell: Any) -> bool:
    terms = cell_values.flattened(cell_values.as_list(cell_values.structure(cell)))
    return all(isinstance(term, str | int | float) and not isinstance(term, bool) for term in terms)


_RIGHT = "(expected|expect|gold|golden|groundtruth|gt|true|correct|ideal|reference|ref|target|required|acceptable)"
_RELEVANT = f"({_RIGHT}|relevant|supporting|positive)"
_SYSTEM = "(actual|generated|predicted|model|llm|ai|bot|system|assistant|rag|agent|final)"
_ANSWER = "(answer|response|output|completion)s?(text|list)?"
_SOURCE = "(source|doc|document|file|chunk|passage|context|article|node|url|citation|pdf)s?"
_SOURCE_IDS = f"({_SOURCE}){{1,2}}((id|name|path|title|uri)s?)?"
_PASSAGE = "(context|passage|chunk|snippet|quote|excerpt|span|evidence|doc|document|source)s?(text|content)?s?"
_KEYWORD = "(keyword|keyphrase|term|phrase|substring)s?"
_TOOL = "tools?(call|name)?s?"

ID = Names(usual=("id", "_id", "qid", "question_id", "query_id", "case_id", "test_id"))
INPUT = Names(
    usual=("input", "question", "query", "user_input", "questions", "inputs", "user_query", "user_question"),
    likely="(user|test|eval|input|search|customer)?(question|query|queries|prompt|request|messages?|utterance)(text)?|q",
    vague="text|inputtext|instruction|problem|task",
    fits=_is_text,
)
HISTORY = Names(
    usual=("history",),
    likely="(chat|conversation|dialog|dialogue|message)history|(previous|prior)(turns|messages)",
    fits=_is_history,
)

REFERENCE = Names(
    usual=(
        *("reference", "ground_truth", "expected_output", "expected_answer", "reference_answer", "gold_answer"),
        *("ground_truths", "ground_truth_answer", "golden_answer", "golden_answers", "correct_answer", "ideal_answer"),
        *("expected_response", "expected_answers", "reference_answers", "expected"),
    ),
    likely=(
        f"({_RIGHT}|standard|canonical|desired|accepted|human|expert){_ANSWER}|answer({_RIGHT}|key)"
        "|generationgt|truths?|gt|gold|golden|ideal|expectedresult|expectations|groundtruth(text|summary)"
    ),
    vague="a|outputs?|targets?|solution|references",
    fits=_is_reference,
)
BARE_ANSWER = ("answer", "answers")
"""The reference in a test set that has no other, and else the system's answer."""
DOCUMENTS = Names(
    usual=(
        *("reference_context_ids", "document_ids", "document_id", "doc_ids", "doc_id", "relevant_documents"),
        *("relevant_docs", "relevant_doc_ids", "relevant_document_ids", "expected_documents", "expected_doc_ids"),
    ),
    likely=f"{_RELEVANT}(retrieved)?({_SOURCE_IDS}|ids?)|relevant|qrels|retrievalgt",
    vague=f"{_SOURCE_IDS}|corpusid|docno|references",
    fits=_are_ids,
)
GRADE = Names(likely="(relevance|relevancy|rel)(score|grade|label|level)?|grade|judge?ment|score|label|rating|relevant")
EVIDENCE = Names(
    likely=f"{_RELEVANT}(retrieved)?{_PASSAGE}",
    vague=f"(source|evidence)?{_PASSAGE}(list)?",
    fits=_are_passages,
)
UNANSWERABLE = Names(
    usual=("unanswerable",),
    likely=(
        "(is)?(unanswerable|impossible|outofscope)|noanswer"
        "|(expected)?(should|must|expect|expects|expected)(refuse|refusal|abstain|abstention|decline|fallback|noanswer)"
    ),
    fits=_is_flag,
)
BEHAVIOUR = Names(likely="expect(ed)?(behaviou?r|outcome|action|type)?")
"""Says in a word whether to answer or to decline."""
ANSWERABLE = Names(likely="(is|expected)?answerable|hasanswer|shouldanswer", fits=_is_flag)
KEYWORDS = Names(
    likely=f"({_RIGHT}|answer){{1,2}}({_KEYWORD}|contains)|(expected)?(answer)?(must|should)(include|contain|mention|have)",
    vague="keywords",
    fits=_are_terms,
)
FORBIDDEN_KEYWORDS = Names(
    likely=f"(forbidden|banned){_KEYWORD}|(expected)?(answer)?(must|should)not(include|contain|mention|have)",
    fits=_are_terms,
)
TOOLS = Names(likely=f"{_RIGHT}{_TOOL}", vague=_TOOL)
FORBIDDEN_TOOLS = Names(likely=f"(forbidden|banned|disallowed){_TOOL}")
MAX_STEPS = Names(likely="maxsteps")
AGENT = Names(likely=f"{_RIGHT}agent", vague="agent")
LOOKS_EXPECTED = re.compile(f"({_RELEVANT}|must|should|forbidden).{{3,}}|.+(expected|groundtruth)|key(fact|point)s")
"""Any other name that promises a check."""

RESPONSE = Names(
    usual=("response", "actual_output", "output", "actual_answer", "generated_answer", "prediction"),
    likely=f"{_SYSTEM}{_ANSWER}|(answer|response|output)text|completion|generation|outputs",
    fits=_is_reference,
)
RETRIEVED = Names(
    usual=("retrieved_contexts", "retrieval_context", "contexts"),
    likely=f"retrieved{_PASSAGE}",
    fits=_are_passages,
)
RETRIEVED_IDS = Names(
    usual=("retrieved_context_ids", "retrieved_ids", "retrieved_doc_ids", "retrieved_document_ids"),
    likely=f"retrieved{_SOURCE_IDS}",
    fits=_are_ids,
)

UTTERANCE = Names(usual=("text", "request", "utterance", "input", "query", "message", "sentence"))
LABEL = Names(usual=("category", "label", "intent", "agent"))
CONVERSATION = Names(usual=("group",), likely="conversationid")

CHAT_LOG = {
    "conversation": Names(
        usual=("conversation", "conversation_id", "session", "session_id", "thread_id", "chat_id", "dialogue_id")
    ),
    "role": Names(usual=("role", "speaker", "sender", "author")),
    "text": Names(usual=("text", "message", "content", "utterance")),
    "agent": Names(usual=("agent", "agent_id", "agent_name")),
}
"""A log with a row for each message."""
