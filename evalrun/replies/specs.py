"""The settings that say how a target's reply is read."""

from typing import ClassVar, Literal

from evalrun.base.schema import Model, Name
from evalrun.contracts.model_specs import PricingSpec
from evalrun.contracts.target import TargetSpec


class StreamSpec(Model):
    join: Literal["all", "last"] = "all"
    end: Name | None = None


class ReplySpec(TargetSpec):
    """Where a target's reply holds each thing. All but `stream` and `pricing` are JMESPaths."""

    answer: Name | None = None
    context: Name | None = None
    document_id: Name | None = None
    intents: Name | None = None
    steps: Name | None = None
    agent: Name | None = None
    session: Name | None = None
    answers: Name | None = None
    reply: Name | None = None
    usage: Name | None = None
    model: Name | None = None
    error: Name | None = None
    finish: Name | None = None
    stream: StreamSpec | None = None
    pricing: PricingSpec | None = None

    uses_our_names: ClassVar[bool] = True
    """Whether a field with no path is looked up by its own name. In a service's reply, `context` may be anything."""
