"""What people and other tools call the columns of a table, and what their cells look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evalrun.loading import cell_values

Fits = Callable[[list[Any]], bool]


@dataclass(frozen=True)
class Names:
    """The names of one column, from sure to unsure. They compare as `bare_key` spells them."""

    usual: tuple[str, ...] = ()
    """Always read. Never add one: in a file that ran before, a column of that name is the user's own."""
    likely: str = ""
    """A pattern. Such a column is read if there is no usual one and its cells fit, and is kept as metadata too."""
    vague: str = ""
    """A pattern for names that often mean something else."""
    fits: Fits = bool
    """Whether a column's filled cells could be of this kind. It may raise ValueError for no."""


# Left to the cache of `re`, since a suite with no file never needs them.
_FILE_NAME = r"(?i)[^\n]*\.(pdf|md|txt|html?|docx?|pptx|xlsx|rst|json|csv)(#.*)?"
_BARE_ID = r"[!-~À-ɏ]{1,300}"
# Not the prose of a script with no spaces, whose one word is long.
_TITLE = r"(?!.*[\u0e00-\u0e7f\u3000-\u9fff]{16})([^\s.!?:。，]+ ){0,7}[^\s.!?:。，]+"


def _every(fits: Callable[[Any], bool]) -> Fits:
    return lambda cells: all(map(fits, cells))


def _most(fits: Callable[[Any], bool]) -> Fits:
    """For kinds that shade into one another, where one odd cell must not decide."""
    return lambda cells: 2 * sum(map(fits, cells)) > len(cells)


def _is_text(cell: Any) -> bool:
    return isinstance(cell_values.read_input(cell).question, str)


def _is_reference(cell: Any) -> bool:
    answers = cell_values.as_list(cell_values.read_references(cell))
    return not any(isinstance(answer, dict | list) for answer in answers)


def _is_id(text: str) -> bool:
    return bool(re.fullmatch(_BARE_ID, text) or re.fullmatch(_FILE_NAME, text))


def _is_id_or_title(text: str) -> bool:
    return _is_id(text) or bool(re.fullmatch(_TITLE, text))


def _ids(cell: Any) -> list[str]:
    return [str(each) for each in cell_values.flattened(cell_values.read_documents(cell))]


def _names_documents(cell: Any) -> bool:
    # Commas and semicolons part ids, but a sentence that they would cut into short pieces is none.
    is_sentence = isinstance(cell, str) and cell.endswith((".", "。"))
    return not is_sentence and all(map(_is_id_or_title, _ids(cell)))


def _names_files(cell: Any) -> bool:
    return all(re.fullmatch(_FILE_NAME, each) for each in _ids(cell))


def _holds_quotes(cell: Any) -> bool:
    quotes = cell_values.flattened(cell_values.read_quotes(cell))
    if quotes == [cell] and all(_is_id(str(name)) for name in cell_values.read_names(cell)):
        return False  # One text, but a list of ids such as "c1, c2".
    return not all(map(_is_id, quotes))


def _holds_prose(cell: Any) -> bool:
    return not all(map(_is_id_or_title, cell_values.flattened(cell_values.read_quotes(cell))))


def _is_flag(cell: Any) -> bool:
    return isinstance(cell_values.read_flag(cell), bool)


def _is_grade(cell: Any) -> bool:
    return isinstance(cell_values.read_grade(cell), float)


def _is_history(cell: Any) -> bool:
    turns = cell_values.read_history(cell)
    return isinstance(turns, list) and all(
        isinstance(turn, dict)
        and isinstance(turn.get("content"), str)
        and turn.get("role") in cell_values.ROLES.values()
        for turn in turns
    )


def _are_terms(cell: Any) -> bool:
    terms = cell_values.flattened(cell_values.as_list(cell_values.structure(cell)))
    return all(isinstance(term, str | int | float) and not isinstance(term, bool) for term in terms)


FILE_NAMES = _most(_names_files)

# Parts of the patterns below, which match a name with no spaces or punctuation, in lower case.
_RIGHT = "(expected|expect|gold|golden|groundtruth|gt|true|correct|ideal|reference|ref|target|required|acceptable)"
_RELEVANT = f"({_RIGHT}|relevant|supporting|positive)"
_SYSTEM = "(actual|generated|predicted|model|llm|ai|bot|system|assistant|rag|agent|final)"
_ANSWER = "(answer|response|output|completion)s?(text|list)?"
_SOURCE = "(source|doc|document|file|chunk|passage|context|article|node|url|citation|pdf)s?"
_SOURCE_IDS = f"({_SOURCE}){{1,2}}((id|name|path|title|uri)s?)?"
_PASSAGE = "((context|passage|chunk|snippet|quote|excerpt|span|evidence)s?(text|content)?|(doc|source)text)s?"
_KEYWORD = "(keyword|keyphrase|term|phrase|substring)s?"
_TOOL = "tools?(call|name)?s?"

ID = Names(usual=("id", "_id", "qid", "question_id", "query_id", "case_id", "test_id"))
INPUT = Names(
    usual=("input", "question", "query", "user_input", "questions", "inputs", "user_query", "user_question"),
    likely="(user|test|eval|input|search|customer)?(question|query|queries|prompt|request|messages?|utterance)(text)?|q",
    vague="text|inputtext|instruction|problem|task",
    fits=_every(_is_text),
)
HISTORY = Names(
    usual=("history",),
    likely="(chat|conversation|dialog|dialogue|message)history|(previous|prior)(turns|messages)",
    fits=_every(_is_history),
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
    fits=_every(_is_reference),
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
    fits=_most(_names_documents),
)
GRADE = Names(
    likely="(relevance|relevancy|rel)(score|grade|label|level)?|grade|judge?ment|score|label|rating|relevant",
    fits=_most(_is_grade),
)
EVIDENCE = Names(
    likely=f"{_RELEVANT}(retrieved)?{_PASSAGE}",
    vague=f"(source|evidence)?{_PASSAGE}(list)?",
    fits=_most(_holds_quotes),
)
UNANSWERABLE = Names(
    usual=("unanswerable",),
    likely=(
        "(is)?(unanswerable|impossible|outofscope)|noanswer"
        "|(expected)?(should|must|expect|expects|expected)(refuse|refusal|abstain|abstention|decline|fallback|noanswer)"
    ),
    fits=_every(_is_flag),
)
BEHAVIOUR = Names(likely="expect(ed)?(behaviou?r|outcome|action|type)?")
"""Says in a word whether to answer or to decline."""
ANSWERABLE = Names(likely="(is|expected)?answerable|hasanswer|shouldanswer", fits=_every(_is_flag))
KEYWORDS = Names(
    likely=f"({_RIGHT}|answer){{1,2}}({_KEYWORD}|contains)|(expected)?(answer)?(must|should)(include|contain|mention|have)",
    vague="keywords",
    fits=_every(_are_terms),
)
FORBIDDEN_KEYWORDS = Names(
    likely=f"(forbidden|banned){_KEYWORD}|(expected)?(answer)?(must|should)not(include|contain|mention|have)",
    fits=_every(_are_terms),
)
TOOLS = Names(likely=f"{_RIGHT}{_TOOL}", vague=_TOOL)
FORBIDDEN_TOOLS = Names(likely=f"(expected)?(forbidden|banned|disallowed){_TOOL}")
MAX_STEPS = Names(likely="(expected)?maxsteps")
AGENT = Names(likely=f"{_RIGHT}agent", vague="agent")
LOOKS_EXPECTED = f"({_RELEVANT}|must|should|forbidden).{{3,}}|.+(expected|groundtruth)|key(fact|point)s|relevance.*"
"""Any other name that promises a check."""

RESPONSE = Names(
    usual=("response", "actual_output", "output", "actual_answer", "generated_answer", "prediction"),
    likely=f"{_SYSTEM}{_ANSWER}|(answer|response|output)text|completion|generation|outputs",
    fits=_every(_is_reference),
)
RETRIEVED = Names(
    usual=("retrieved_contexts", "retrieval_context", "contexts"),
    likely=f"retrieved({_PASSAGE}|docs|documents)",
    fits=_most(_holds_prose),
)
RETRIEVED_IDS = Names(
    usual=("retrieved_context_ids", "retrieved_ids", "retrieved_doc_ids", "retrieved_document_ids"),
    likely=f"retrieved{_SOURCE_IDS}",
    fits=_most(_names_documents),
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
