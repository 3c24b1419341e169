"""What was said and done in one reply. A stream and its whole reply make the same transcript."""

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.contracts.outputs import Step
from evalrun.replies.answers import final_pieces, final_text
from evalrun.replies.endings import Ending
from evalrun.replies.messages import Call, Message, Other, Part, Result, Text, is_thought
from evalrun.replies.paths import ReplyPath
from evalrun.replies.steps import read_steps
from evalrun.replies.usage import updated
from evalrun.runtime.log import TrialLog


class Transcript:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.final_output: str | None = None
        """The answer, where a framework's result states it apart from the messages."""
        self.agent: str | None = None
        self.shows_tools = False
        """Whether any use of a tool would be seen. A chat endpoint may hide a whole agent."""

        self.owes_end = False
        """Whether the stream has yet to send an event that its protocol promises."""
        self.said_blank = False
        """Whether it has sent a text that is empty. If no other comes, the answer is blank, and not missing."""
        self.pieces = 0
        self.restarts = 0
        self.results = 0
        self.usage_reports = 0
        """How often came: text, word that the text so far is no answer, a tool's result, and a usage."""
        self._streamed_calls: dict[str, Call] = {}

    def answer(self) -> str:
        """Raises TrialError where there is none."""
        return final_text(self.messages) if self.final_output is None else self.final_output

    def last_words(self) -> str | None:
        """The assistant's answer in a whole conversation, which the user may have had the last turn of."""
        messages = list(self.messages)
        while messages and messages[-1].role == "user":
            messages.pop()
        ending = self.ending()
        try:
            return None if ending and ending.finish != "stop" else self.final_output or final_text(messages)
        except TrialError:
            return None

    def last_agent(self, steps: list[Step]) -> str | None:
        """Who answered, as the framework says. A handoff says more than the name on the last message."""
        was_handed_over = any(step["kind"] == "handoff" for step in steps)
        if self.agent or was_handed_over or not self._is_speaking():
            return self.agent
        return self.messages[-1].author

    def was_said_on_the_way(self, text: object) -> bool:
        """Whether this is a thought, commentary, or what the assistant said before it went on to use a tool."""
        parts = [part for message in self.messages if message.role == "assistant" for part in message.parts]
        places = [index for index, part in enumerate(parts) if isinstance(part, Text) and part.text == text]
        if not places:
            blocks = [part.written for part in parts if isinstance(part, Other)]
            return any(is_thought(block) and block.get("text") == text for block in blocks)
        said, *later = parts[places[-1] :]
        if isinstance(said, Text) and said.is_commentary:
            return True
        # Some endpoints list the tools that they have used beside a final answer.
        ending = self.ending()
        went_on = isinstance(parts[-1], Text) or (ending is not None and ending.is_tool_call)
        return went_on and any(isinstance(part, Call) for part in later)

    def answer_pieces(self) -> list[str]:
        return final_pieces(self.messages) if self.final_output is None else [self.final_output]

    def steps(self, document_id: ReplyPath | None) -> list[Step] | None:
        """None where they were not reported. Raises TrialError."""
        return read_steps(self.messages, document_id) if self.shows_tools or self.has_tools() else None

    def has_tools(self) -> bool:
        return any(isinstance(part, Call | Result) for message in self.messages for part in message.parts)

    def ending(self) -> Ending | None:
        """An agent's run has several. One that was cut off spoils the whole, and else the last counts."""
        endings = [message.ending for message in self.messages if message.ending]
        for ending in endings:
            if ending.finish != "stop":
                return ending
        return endings[-1] if endings else None

    def drop_earlier_turns(self, log: TrialLog) -> None:
        """An agent with a memory returns them again. This turn begins with its question.

        The user's last message may be a later one: graphs pass one agent's words to the next as the user's.
        """
        if len(self.messages) < 2:
            return
        turns = [index for index, message in enumerate(self.messages) if message.role == "user"]
        question = (log.question or "").strip()
        starts = [index for index in turns if self.messages[index].text.strip() == question]
        if not starts and log.session and log.session.turn > 1:
            # The target has put the question into words of its own.
            starts = [index for index in turns if question in self.messages[index].text] or turns
        if starts:
            del self.messages[: starts[-1]]

    @property
    def current(self) -> Message:
        """The assistant's message that is being streamed."""
        if self.messages and self.messages[-1].role == "assistant":
            return self.messages[-1]
        return self.begin()

    def begin(self, message_id: str | None = None, model: str | None = None, *, continues: bool = False) -> Message:
        """A model is called anew. With `continues`, the text so far still counts, until a tool is used."""
        message = Message("assistant", id=message_id, model=model, continues=continues and self._is_speaking())
        self.messages.append(message)
        self._streamed_calls.clear()
        return message

    def _is_speaking(self) -> bool:
        return bool(self.messages) and self.messages[-1].role == "assistant"

    def say(self, text: object) -> None:
        self.said_blank |= text == ""
        if isinstance(text, str) and text:
            self.add([Text(text)])

    def end_call(self) -> None:
        """A model that ends with no word to the question, or to a tool's result, has given a blank answer."""
        parts = [part for message in self.messages if message.role != "user" for part in message.parts]
        if not parts or isinstance(parts[-1], Result):
            self.add([Text("")])

    def add(self, parts: list[Part]) -> None:
        if parts:
            self.current.parts += parts
            self._note(parts)

    def add_message(self, message: Message, *, is_news: bool = True) -> None:
        """A whole one. It takes the place of an earlier one with its id, which a graph may send again.

        Of the messages in a graph's state, only the last tells where the run is now.
        """
        self.usage_reports += message.usage is not None
        for index, earlier in enumerate(self.messages if message.id else ()):
            if (earlier.id, earlier.role) == (message.id, message.role):
                self.messages[index] = message
                return
        self.messages.append(message)
        if is_news and message.role in ("assistant", "tool"):
            self._note(message.parts)

    def _note(self, parts: list[Part]) -> None:
        for part in parts:
            if isinstance(part, Call):
                self.restarts += 1
            elif isinstance(part, Result):
                self.results += 1
            elif isinstance(part, Text) and not part.is_commentary:
                self.pieces += bool(part.text)
                self.said_blank |= not part.text

    def stream_call(self, key: object, call: Call) -> None:
        """Adds a call that events tell of under `key`. A fuller report of it replaces the earlier one."""
        known = self._streamed_calls.get(str(key))
        if known is None or call.differs_from(known):
            self._streamed_calls[str(key)] = call
            self.add([call])
            return
        known.name = call.name or known.name
        if call.arguments:
            known.arguments, known.streamed_arguments = call.arguments, []

    def stream_arguments(self, key: object, piece: object) -> None:
        if isinstance(piece, str) and (call := self._streamed_calls.get(str(key))):
            call.streamed_arguments.append(piece)

    def withdraw(self) -> None:
        """The text so far is no part of the answer."""
        self.restarts += 1
        for message in self.messages:
            message.parts = [part for part in message.parts if not isinstance(part, Text)]

    def count(self, usage: Json) -> None:
        """A report of the current model call's usage."""
        if usage:
            self.current.usage = updated(self.current.usage, usage)
            self.usage_reports += 1

    def finish(self, key: str, reason: object) -> None:
        """Notes why the current model call ended, if `reason` says so. A bad ending stands."""
        message = self.current
        if reason and (message.ending is None or message.ending.finish == "stop"):
            message.ending = Ending.given(key, reason)
