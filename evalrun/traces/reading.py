"""What a system was asked, did and answered, from the spans of one trace."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.outputs import Step
from evalrun.replies.answers import final_text
from evalrun.replies.messages import Call, Message, Result, read_message, read_messages
from evalrun.replies.paths import ReplyPath
from evalrun.replies.steps import read_steps
from evalrun.traces import conventions
from evalrun.traces.conventions import Kind
from evalrun.traces.otlp import Span

CAPTURE_CONTENT = "Turn on the capture of content in the instrumentation."

_STEP_KINDS = ("model", "tool", "retrieval", "handoff")
_QUESTION_KEYS = ("input", "question", "query", "message", "prompt", "user_input", "text")
_ANSWER_KEYS = ("answer", "final_answer", "output", "final_output", "response", "result", "reply", "generation")
_HANDOFF_TOOLS = ("transfer_to_", "transfer_back_to_")
_NEVER_RAN = "the model asked for this call, and the trace does not show that it ran"


@dataclass(eq=False)
class _Node:
    span: Span
    kind: Kind | None
    parent: "_Node | None" = None
    children: list["_Node"] = field(default_factory=list)
    holds: set[Kind] = field(default_factory=set)
    """The kinds of all the spans below it."""

    def ancestors(self) -> Iterator["_Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @cached_property
    def is_delegated(self) -> bool:
        """Within a tool, a search or a guardrail, whose models and agents do not speak to the user."""
        return any(node.kind in ("tool", "retrieval", "check") for node in self.ancestors())

    @cached_property
    def agent(self) -> str | None:
        names = (conventions.agent_of(node.span, node.kind) for node in (self, *self.ancestors()))
        return next(filter(None, names), None)

    @cached_property
    def prompt(self) -> list[Message]:
        return conventions.messages_of(self.span, "prompt")

    @cached_property
    def completion(self) -> list[Message]:
        return conventions.messages_of(self.span, "completion")

    @property
    def instructions(self) -> Any:
        in_prompt = [message.text for message in self.prompt if message.role in ("system", "developer")]
        return conventions.find(self.span, "instructions") or in_prompt

    @property
    def is_step(self) -> bool:
        """Where two instrumentations see one call, or a retriever is made of others, it counts once."""
        if self.kind == "model":
            return "model" not in self.holds
        if self.kind == "retrieval":
            return all(node.kind != "retrieval" for node in self.ancestors())
        if self.kind == "tool":
            outer = next((node for node in self.ancestors() if node.kind in ("tool", "agent")), None)
            return outer is None or outer.kind == "agent" or outer.name != self.name
        return self.kind == "handoff"

    @property
    def name(self) -> str:
        return conventions.name_of(self.span, self.kind) if self.kind else self.span.name


class Trace:
    def __init__(self, spans: Iterable[Span], remote_parent: str | None = None) -> None:
        """`remote_parent` is the span that the caller named in `traceparent`, where that is known."""
        in_order = sorted(spans, key=lambda span: (span.start_ns, span.end_ns))
        # An exporter that retries may send a span twice.
        by_id = {span.id: _Node(span, conventions.kind_of(span)) for span in in_order}
        self._remote_parent = remote_parent
        self._size = len(by_id)
        self._roots: list[_Node] = []
        for node in by_id.values():
            node.parent = by_id.get(node.span.parent_id or "")
            (node.parent.children if node.parent else self._roots).append(node)
        self._nodes = _parents_first(self._roots)
        for node in reversed(self._nodes):
            if node.parent:
                node.parent.holds |= node.holds | ({node.kind} if node.kind else set())
        self._steps = sorted((node for node in self._nodes if node.is_step), key=lambda node: node.span.start_ns)
        self._speakers = [node for node in self._steps if node.kind == "model" and not node.is_delegated]
        self.start_ns = min((node.span.start_ns for node in self._roots), default=0)

    @property
    def is_whole(self) -> bool:
        """Whether every span's parent is here. A span is exported when it ends, so the outermost comes last."""
        if not self._roots or len(self._nodes) < self._size:
            return False
        orphans = [node.span for node in self._roots if node.span.parent_id]
        if self._remote_parent:
            return all(span.parent_id == self._remote_parent for span in orphans)
        parents = {node.span.parent_id for node in self._roots}
        return len(parents) == 1 and not any(span.has_local_parent for span in orphans)

    @property
    def is_instrumented(self) -> bool:
        """Whether any span follows one of the conventions. If none does, no step would show."""
        return any(node.kind for node in self._nodes)

    @property
    def has_request_span(self) -> bool:
        """Whether the application has put a span of its own around all the rest."""
        return bool(self._roots) and self._roots[-1].kind is None and bool(self._roots[-1].holds)

    @property
    def latency_ms(self) -> float | None:
        end_ns = max((node.span.end_ns for node in self._roots), default=0)
        return _milliseconds(end_ns - self.start_ns) if end_ns > self.start_ns else None

    @property
    def session(self) -> str | None:
        for read in (conventions.session_of, conventions.conversation_of):
            for node in self._nodes:
                if not node.is_delegated and (session := read(node.span)):
                    return session
        return None

    @property
    def question(self) -> str | None:
        """From the outermost span that records one, since a model's prompt may wrap it in much else."""
        for node in self._nodes:
            if node.kind in ("tool", "handoff", "check") or node.is_delegated:
                continue
            if node.kind == "model" and (asked := _last_question(node.prompt)):
                return asked
            if asked := _question_in(conventions.input_of(node.span)) or _last_question(node.prompt):
                return asked
        return None

    @property
    def answer(self) -> str | None:
        return self._ending[0]

    @property
    def error(self) -> str | None:
        """What the run ended with. A tool's error that the agent got over is only its step's."""
        return self._ending[1]

    @cached_property
    def _ending(self) -> tuple[str | None, str | None]:
        """Goes inwards through the spans that ended last, until one has an error or an answer."""
        level = self._roots
        while candidates := [node for node in level if _may_end_the_run(node)]:
            node = max(reversed(candidates), key=lambda node: node.span.end_ns)
            if error := conventions.error_of(node.span):
                return None, error
            if answer := _answer_of(node):
                return answer, None
            level = node.children
        errors = (conventions.error_of(node.span) for node in self._roots)
        return None, next(filter(None, errors), None)

    @property
    def agent(self) -> str | None:
        """Whose model wrote the answer, or else whose model was called last."""
        for node in reversed(self._speakers):
            if self.answer and _last_words(node.completion) == self.answer:
                return node.agent
        if self._speakers:
            return self._speakers[-1].agent
        others = [node for node in self._nodes if node.kind in ("agent", "tool") and not node.is_delegated]
        return others[-1].agent if others else None

    def steps(self, document_id: ReplyPath | None = None) -> list[Step]:
        """Raises TrialError where the spans cannot tell them."""
        listed = _StepList(self.start_ns, self._steps)
        if listed.hides_calls:
            raise TrialError(f"a model asked for tools, and no span says which. {CAPTURE_CONTENT}")
        return read_steps(listed.finished(was_answered=self.answer is not None), document_id)


class _StepList:
    """Steps as `read_steps` takes them. A call that a model asks for and the span that runs it are one step."""

    def __init__(self, start_ns: int, nodes: list[_Node]) -> None:
        self.hides_calls = False
        """Whether a model asked for tools, and neither its span nor a tool's says which."""
        self._start_ns = start_ns
        self._steps: list[Json] = []
        self._asked: list[tuple[Call, Json]] = []
        """The calls that are not known to have run, each with the step that stands in for it."""
        self._last_calls: list[Call] = []
        self._parting_calls: list[Call] = []
        """Those after which another agent went on, or a model with other instructions."""
        self._last_model: _Node | None = None
        self._agent: str | None = None
        has_tool_spans = any(node.kind in ("tool", "handoff") for node in nodes)
        for node in nodes:
            if node.kind == "model":
                self._add_model(node)
                if not has_tool_spans and not self._last_calls and _wanted_tools(node.span):
                    self.hides_calls = True
            elif node.kind == "tool":
                self._add_tool(node)
            elif node.kind == "retrieval":
                self._add_retrieval(node)
            else:
                self._hand_over(node.name, node.span)

    def finished(self, was_answered: bool) -> list[Json]:
        """A call that never ran, and that its agent did not wait for, was a way to give a structured reply."""
        for call, step in self._asked:
            is_last = any(call is last for last in self._last_calls)
            if is_last and not was_answered:
                step["error"] = _NEVER_RAN
            elif is_last or any(call is parting for parting in self._parting_calls):
                self._remove(step)
        return self._steps

    def _add(self, node: _Node) -> Json:
        span = node.span
        step: Json = {"kind": node.kind, "name": node.name, "startMs": _milliseconds(span.start_ns - self._start_ns)}
        step["durationMs"] = _milliseconds(span.end_ns - span.start_ns)
        if error := conventions.error_of(span):
            step["error"] = error
        self._steps.append(step)
        return step

    def _remove(self, step: Json) -> None:
        self._steps = [other for other in self._steps if other is not step]

    def _add_model(self, node: _Node) -> None:
        if not node.is_delegated:
            self._add_unseen_calls(node.prompt)
        if self._asked:
            self._take_results(node.prompt)
            last = self._last_model
            if last and (last.agent, last.instructions) != (node.agent, node.instructions):
                self._parting_calls += self._last_calls
        if node.agent and not node.is_delegated:
            if self._agent:
                self._hand_over(node.agent, node.span)
            self._agent = node.agent
        self._add(node)["usage"] = conventions.usage_of(node.span)
        self._last_model, self._last_calls = node, []
        for message in node.completion:
            self._last_calls += message.calls
            for call in message.calls:
                self._add_stand_in(call)
            # A tool that the vendor runs has its result in the same reply.
            self._take_results([message])

    def _add_stand_in(self, call: Call) -> None:
        read = call.as_tool_call()
        self._steps.append({"kind": "tool", "name": read.name, "arguments": read.arguments})
        self._asked.append((call, self._steps[-1]))

    def _add_unseen_calls(self, prompt: list[Message]) -> None:
        """A prompt repeats the calls made since the question, also those whose spans were lost."""
        seen = Counter(step.get("tool", step["name"]) for step in self._steps if step["kind"] != "model")
        for message in _since_the_question(prompt):
            for call in message.calls:
                if seen[call.name]:
                    seen[call.name] -= 1
                elif not call.name.startswith(_HANDOFF_TOOLS):
                    self._add_stand_in(call)

    def _take_results(self, messages: list[Message]) -> None:
        """Where tools have no spans, their results show only in the next prompt."""
        for message in reversed(_since_the_question(messages)):
            for result in reversed(message.results):
                answered = [index for index, (call, _) in enumerate(self._asked) if call.is_answered_by(result)]
                if answered:
                    _, step = self._asked.pop(answered[-1])
                    _set_result(step, result)

    def _add_tool(self, node: _Node) -> None:
        step = self._add(node)
        result = conventions.result_of(node.span)
        arguments = conventions.as_arguments(conventions.input_of(node.span))
        asked = self._claim(node.name, conventions.call_id_of(node.span) or result.id, arguments)
        # A span may hold a lone argument without its name, or none at all.
        if asked and (not isinstance(arguments, dict) or _is_lone_value(arguments, asked["arguments"])):
            arguments = asked["arguments"]
        if arguments is not None:
            step["arguments"] = arguments
        if "error" not in step:
            _set_result(step, result)
        if result.passages and "retrieval" not in node.holds:
            step |= {"kind": "retrieval", "tool": step["name"], "result": result.passages}

    def _claim(self, name: str, call_id: str | None, arguments: Any) -> Json | None:
        """Takes out the stand-in for the call that a span runs."""

        def likeness(index: int) -> tuple[bool, bool]:
            call, step = self._asked[index]
            is_same = arguments == step["arguments"] or _is_lone_value(arguments, step["arguments"])
            return call_id is not None and call.id == call_id, is_same

        named = [index for index, (_, step) in enumerate(self._asked) if step["name"] == name]
        if not named:
            return None
        _, step = self._asked.pop(max(named, key=likeness))
        self._remove(step)
        return step

    def _add_retrieval(self, node: _Node) -> None:
        step = self._add(node)
        if (query := conventions.input_of(node.span)) is not None:
            step["arguments"] = query if isinstance(query, dict) else {"query": query}
        if (documents := conventions.documents_of(node.span)) is not None:
            step["result"] = documents

    def _hand_over(self, agent: str, span: Span) -> None:
        if agent == self._agent:
            return
        self._agent = agent
        for step in reversed(self._steps):
            if step["kind"] == "model":
                break
            if step["kind"] == "tool" and step["name"].startswith(_HANDOFF_TOOLS):
                step |= {"kind": "handoff", "name": agent, "tool": step["name"]}
                # It did its work, though LangGraph leaves such a tool by an exception.
                step.pop("error", None)
                step.pop("result", None)
                self._asked = [(call, other) for call, other in self._asked if other is not step]
                return
        self._steps.append({"kind": "handoff", "name": agent, "startMs": _milliseconds(span.start_ns - self._start_ns)})


def _milliseconds(nanoseconds: int) -> float:
    return round(nanoseconds / 1e6, 3)


def _parents_first(roots: list[_Node]) -> list[_Node]:
    ordered, waiting = [], roots[::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += ordered[-1].children[::-1]
    return ordered


def _since_the_question(messages: list[Message]) -> list[Message]:
    questions = [place for place, message in enumerate(messages) if message.role == "user" and not message.results]
    return messages[questions[-1] + 1 :] if questions else messages


def _set_result(step: Json, result: Result) -> None:
    if result.failed:
        step["error"] = to_text(result.content or "the call failed")
    elif result.content is not None:
        step["result"] = result.content


def _is_lone_value(value: Any, arguments: Any) -> bool:
    """Whether the value is the only one of these arguments, without its name."""
    if not isinstance(arguments, dict) or len(arguments) != 1:
        return False
    (only,) = arguments.values()
    return value in (only, to_text(only))


def _wanted_tools(span: Span) -> bool:
    reasons = to_text(conventions.find(span, "finish")).lower()
    return "tool" in reasons or "function_call" in reasons


def _may_end_the_run(node: _Node) -> bool:
    if node.kind in ("tool", "retrieval", "handoff", "check"):
        return False
    is_framework_root = node.kind is not None and all(outer.kind is None for outer in node.ancestors())
    holds_work = not node.holds.isdisjoint(("agent", *_STEP_KINDS))
    return node.parent is None or node.kind in ("model", "agent") or is_framework_root or holds_work


def _answer_of(node: _Node) -> str | None:
    if stated := conventions.find(node.span, "answer"):
        return to_text(stated)
    if node.completion:
        # What a model says beside a call is said on the way.
        is_on_the_way = bool(node.completion[-1].calls) and not node.completion[-1].results
        return None if is_on_the_way else _last_words(node.completion)
    return _answer_in(conventions.output_of(node.span))


def _answer_in(output: Any) -> str | None:
    """The answer in what a chain, a graph or an application returned."""
    if isinstance(output, str):
        return output
    if messages := read_messages(output) or read_messages([output]):
        return _last_words(messages)
    if not isinstance(output, dict):
        return None
    if output.get("structured_response"):
        return to_text(output["structured_response"])
    answers = (_answer_in(output.get(key)) for key in (*_ANSWER_KEYS, "messages"))
    return next(filter(None, answers), None)


def _last_words(messages: list[Message]) -> str | None:
    try:
        return final_text(messages)
    except TrialError:
        return None


def _question_in(given: Any) -> str | None:
    """The question in what a chain, a graph or an application was given."""
    if isinstance(given, str):
        return given
    if messages := read_messages(given):
        return _last_question(messages)
    if message := read_message(given):
        return _last_question([message])
    if isinstance(given, dict):
        questions = (_question_in(given.get(key)) for key in (*_QUESTION_KEYS, "messages"))
        return next(filter(None, questions), None)
    return None


def _last_question(messages: list[Message]) -> str | None:
    return next((message.text for message in reversed(messages) if message.role == "user" and message.text), None)
