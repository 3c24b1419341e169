"""Answers from the passages through a model."""

from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.chat import object_of
from evalrun.pipeline.replies import TEXT, ask_for_object, conversation
from evalrun.pipeline.stages import NO_EVIDENCE, GoalSolver, Query, Unsure

_RULES = (
    "Answer the question from the passages alone, briefly, in the form that it asks for. "
    "If the passages do not hold the answer, answer: unknown. "
)
_REASON_FIRST = (
    'Reply in JSON, first with the facts that matter in a sentence or two: {"reasoning": "...", "answer": "..."}'
)
_CHECK = 'Do the passages support the proposed answer? Reply in JSON: {"supported": true or false}'
_CANNOT_ANSWER = Unsure(NO_EVIDENCE, "the model found no answer in the passages")


def _prompt(query: Query) -> str:
    lines = [
        f"- ({passage.headings[-1]}) {passage.text}" if passage.headings else f"- {passage.text}"
        for passage in query.passages
    ]
    if query.history:
        lines += ["", "Conversation so far:", *(f"{turn['role']}: {turn['content']}" for turn in query.history)]
    return "\n".join(["Passages:", *lines, "", f"Question: {query.question}"])


def _declines(answer: str) -> bool:
    return answer.strip(" \n.\"'*").casefold() == "unknown" or "not contain enough evidence" in answer


def _read_answer(reply: Json) -> str | None:
    answer = reply.get("answer")
    if isinstance(answer, bool):
        return "Yes" if answer else "No"
    return None if answer is None else to_text(answer).strip() or None


def _read_verdict(reply: Json) -> bool | None:
    verdict = reply.get("supported")
    return verdict if isinstance(verdict, bool) else None


class FastModelSolver(GoalSolver):
    """Answers from the passages through the fast model."""

    name = "gs-llm-fast"
    role = "fast"
    weight = 10

    async def solve(self, query: Query) -> str | Unsure[str]:
        if not query.passages:
            return Unsure(NO_EVIDENCE, "no passages")
        answer = await query.chat("fast", conversation(_RULES.strip(), _prompt(query)))
        return _CANNOT_ANSWER if _declines(answer) else answer


class DeepModelSolver(GoalSolver):
    """Reasons through the deep model, then checks its answer."""

    name = "gs-llm-deep"
    role = "deep"
    weight = 20

    async def solve(self, query: Query) -> str | Unsure[str]:
        if not query.passages:
            return Unsure(NO_EVIDENCE, "no passages")
        prompt = _prompt(query)
        messages = conversation(_RULES + _REASON_FIRST, prompt)
        answer = await ask_for_object(query, "deep", messages, object_of(reasoning=TEXT, answer=TEXT), _read_answer)
        if _declines(answer):
            return _CANNOT_ANSWER
        messages = conversation(_CHECK, f"{prompt}\nProposed answer: {answer}")
        if await ask_for_object(query, "deep", messages, object_of(supported={"type": "boolean"}), _read_verdict):
            return answer
        return Unsure(answer, "the model's own check found the answer unsupported")
