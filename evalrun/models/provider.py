"""What a chat provider must know: its vendor's address, headers and dialect."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from evalrun.base.jsonio import Json
from evalrun.contracts.chat import ChatReply, ChatRequest
from evalrun.replies import endings
from evalrun.replies.protocols import Protocol

NO_JSON_SCHEMA = "no_json_schema"
"""The quirk of a server that enforces no schema, so that the prompt alone must describe the reply."""


class Provider(ABC):
    """Only translates. Sending, retrying, caching and pricing are done for it.

    A quirk is a name for something that a server was seen to refuse, kept for the rest of the run.
    """

    kind: ClassVar[str] = "provider"
    name: ClassVar[str]
    base_url: ClassVar[str]
    key_variable: ClassVar[str]
    """Read only for requests to `base_url`'s own host."""

    @abstractmethod
    def url(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json: ...

    @abstractmethod
    def parse(self, body: Any) -> ChatReply:
        """Raises TrialError for a body that holds no reply."""

    def quirk_in(self, refusal: str, payload: Json) -> str | None:
        """The quirk that would get around a refusal of `payload`."""
        return None

    def remedy_for(self, refusal: str) -> str | None:
        """What the user can do about a refusal that no quirk gets around."""
        return None

    def raise_if_failed(self, body: Any) -> None:
        """Raises TrialError for an error behind HTTP 200, or RetryableError for one that may pass."""
        return

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Of `temperature` and `seed`, those that cannot be sent with the entry's headers, each with the reason."""
        return {}


class BuiltInProvider(Provider):
    """Its replies are read as any target's in the same protocol."""

    protocol: ClassVar[type[Protocol]]

    @abstractmethod
    def raise_unless_reply(self, body: Any) -> None:
        """Raises TrialError, with what is missing, for a body that is not in the protocol."""

    def raise_if_failed(self, body: Any) -> None:
        endings.raise_if_failed(body)

    def parse(self, body: Any) -> ChatReply:
        self.raise_unless_reply(body)
        return self.protocol.of(body).chat_reply(body)
