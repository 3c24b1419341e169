"""What callers see of the HTTP layer, which is imported only when a run needs it."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import decode
from evalrun.base.text import excerpt
from evalrun.runtime.log import TrialLog

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def charset_of(headers: Mapping[str, str]) -> str:
    """The codec for a body: the one that its content type names, or else UTF-8. A byte order mark is dropped."""
    named = _CHARSET.search(headers.get("content-type", ""))
    try:
        name = codecs.lookup(named[1]).name if named else "utf-8"
        # Some codecs, such as hex and idna, are no character sets.
        b"\xff".decode(name, "replace")
    except (LookupError, UnicodeError):
        name = "utf-8"
    return "utf-8-sig" if name == "utf-8" else name


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    _document: Any = field(default=None, init=False, repr=False, compare=False)

    @property
    def text(self) -> str:
        return self.body.decode(charset_of(self.headers), "replace")

    def json(self) -> Any:
        if self._document is None:
            self._document = self._parsed()
        return self._document

    def _parsed(self) -> Any:
        try:
            try:
                return decode(self.body)
            except UnicodeError:
                return decode(self.text)
        except ValueError as error:
            said = excerpt(self.text) or "an empty body"
            raise TrialError(f"the reply is not readable JSON ({error}): {said}") from None


class StatusError(TrialError):
    """The server answered, but not with 2xx."""

    def __init__(self, reason: str, response: Response) -> None:
        super().__init__(reason)
        self.response = response


class BodyListener(Protocol):
    def feed(self, chunk: bytes) -> bool:
        """Returns True once the body has said that it is complete. Raises TrialError, or RetryableError."""

    def broke_off(self, error: TrialError) -> TrialError:
        """What to raise when no more comes: `error` itself, for as long as a retry would be harmless."""


Listen = Callable[[Mapping[str, str]], BodyListener | None]
"""Given the headers of a 2xx response, returns what hears its body as it comes, if anything needs to."""


class Endpoint(Protocol):
    """A server's share of the run: its connections, its pace, and whether it has been given up on."""

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        log: TrialLog,
        permanent: Callable[[Response], bool] | None = None,
        *,
        listen: Listen | None = None,
        check: Callable[[Response], None] | None = None,
        retries: int | None = None,
        may_repeat: bool = True,
    ) -> Response:
        """Returns a 2xx response, retrying what may mend. Raises TrialError, or StatusError.

        `permanent` recognises the server's own signs that a retry is pointless.
        `check` sees each 2xx response, and raises TrialError to refuse it, or RetryableError to have another.
        `retries` stands in for the run's. Unless it `may_repeat`, only what the server cannot have acted on is retried.
        """

    async def probe(self, method: str, url: str, headers: Mapping[str, str], seconds: float) -> bool:
        """One unpaced try that never raises, for readiness checks and cleaning up."""
