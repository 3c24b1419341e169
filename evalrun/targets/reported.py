"""What outside targets share: the fields of a reply, and its report of the model behind it."""

from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.requests import RequestKind
from evalrun.contracts.services import Services
from evalrun.records.cost import Pricing, read_usage
from evalrun.replies.reader import FIELDS
from evalrun.runtime.log import TrialLog

__all__ = ["FIELDS", "take_reply"]


def take_reply(
    reported: Json, kind: RequestKind, services: Services, log: TrialLog, pricing: Pricing | None = None
) -> Json:
    """Logs `usage` and `model`, and returns the fields that this kind of request asks for."""
    model, usage = reported.get("model"), reported.get("usage")
    if model or usage:
        services.models.account(to_text(model) if model else None, read_usage(usage), log, pricing)
    return {field: reported[field] for field in FIELDS[kind] if reported.get(field) is not None}
