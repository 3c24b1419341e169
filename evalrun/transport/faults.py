"""What a refusal says about trying again, and about the requests that would follow it."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from evalrun.contracts.http import Response

# Not "quota" or "billing" alone: Gemini uses both words for a limit that passes within the minute.
_OUT_OF_MONEY = re.compile(
    rb"insufficient[_ ](?:quota|credit|balance|funds)|spend(?:ing)?[_ -](?:limit|cap)|usage_limit_exceeded"
    rb"|API usage limits|credit[_ ]balance|hard[_ ]limit|budget[_ ](?:has been )?exceeded|exceeded[_ ]?budget",
    re.IGNORECASE,
)
_ABOUT_THE_INPUT = re.compile(rb"flagged|moderat|content[_ -]?(?:policy|filter)|guardrail|safety", re.IGNORECASE)
_ABOUT_THE_CALLER = re.compile(rb"api[_ -]?key|token|credential|authenticat|expired|revoked|suspended", re.IGNORECASE)
_BYTES_LOOKED_AT = 4000


def is_lasting(response: Response, *, has_answered: bool) -> bool:
    """Whether every request would be refused alike. `has_answered` when the server has served this run before."""
    said = response.body[:_BYTES_LOOKED_AT]
    if response.status == 403 and _ABOUT_THE_INPUT.search(said):
        return False
    if response.status in (400, 403, 429) and _OUT_OF_MONEY.search(said):
        return True
    if response.status == 403:
        return not has_answered or _ABOUT_THE_CALLER.search(said) is not None
    return response.status in (401, 402, 407)


def is_retryable(response: Response) -> bool:
    advice = response.headers.get("x-should-retry", "").lower()
    if advice in ("true", "false"):
        return advice == "true"
    return response.status in (408, 409, 429) or response.status >= 500


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for: `retry-after-ms`, then `Retry-After` as seconds or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) / per_second
            if math.isfinite(seconds) and seconds >= 0:
                return seconds
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
