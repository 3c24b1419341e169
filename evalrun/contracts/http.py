"""What callers see of the HTTP layer, which is imported only when a run needs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import decode
from evalrun.base.text import excerpt
from evalrun.runtime.log import TrialLog


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        charset = self.headers.get("content-type", "").partition("charset=")[2].split(";")[0].strip('" ')
        try:
            return self.body.decode(charset or "utf-8-sig", "replace")
        except LookupError:
            return self.body.decode("utf-8-sig", "replace")

    def json(self) -> Any:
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
    ) -> Response:
        """Returns a 2xx response, retrying what may mend. Raises TrialError, or StatusError.

        `permanent` recognises the server's own signs that a retry is pointless.
        """

    async def probe(self, method: str, url: str, headers: Mapping[str, str], seconds: float) -> bool:
        """One unpaced try that never raises, for readiness checks and cleaning up."""
