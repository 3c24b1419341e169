"""How the settings describe models and embeddings."""

import os
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from evalrun.base.schema import Model, Name, NonNegative, Text
from evalrun.base.secrets import VARIABLE, protect
from evalrun.contracts.entailment import DEFAULT_MODEL
from evalrun.records.cost import Pricing

LOCAL = "local"
"""The provider of a judge that runs on this machine."""
RequestsPerMinute = Annotated[float, Field(gt=0)]
_RANDOM_PART = re.compile(r"[^_]{20}|[a-z][^_]{0,8}\d[^_]{4}|[^_]{4}\d[^_]{0,8}[a-z]")


def looks_like_a_key(name: str) -> bool:
    """Many keys, such as gsk_… and AIza…, would do as the name of a variable."""
    return name not in os.environ and bool(_RANDOM_PART.search(name))


def _names_a_variable(name: str) -> str:
    name = match[1] if (match := VARIABLE.fullmatch(name)) else name
    if not VARIABLE.fullmatch(f"${{{name}}}"):
        raise ValueError("must be the name of an environment variable, such as MY_KEY, and not the key itself.")
    if looks_like_a_key(name):
        protect(name)
    return name


VariableName = Annotated[str, AfterValidator(_names_a_variable)]


class PricingSpec(Model):
    input_price_per_million: NonNegative
    output_price_per_million: NonNegative

    def to_pricing(self) -> Pricing:
        return Pricing(self.input_price_per_million, self.output_price_per_million)


class ServiceSpec(Model):
    base_url: Name | None = None
    api_key_env: VariableName | None = None
    headers: dict[str, Text] = {}
    pricing: PricingSpec | None = None
    requests_per_minute: RequestsPerMinute | None = None


class ModelSpec(ServiceSpec):
    provider: Name = "openai"
    model: Name
    vendor: Name | None = None
    fallbacks: list[Name] = []
    aliases: list[Name] = []
    max_tokens: int | None = Field(default=None, ge=1)
    option_cap: int | None = Field(default=None, ge=2)

    @model_validator(mode="before")
    @classmethod
    def _local_has_a_default(cls, written: object) -> object:
        if isinstance(written, dict) and written.get("provider") == LOCAL:
            return {"model": DEFAULT_MODEL} | written
        return written


class EmbeddingsSpec(ServiceSpec):
    provider: Literal["local", "openai"] = "local"
    model: Name | None = None

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        if self.provider == "openai" and not self.model:
            raise ValueError('"model" is missing. Name the embedding model that the endpoint serves.')
        if self.provider == "local" and self.base_url:
            raise ValueError('local embeddings take no "baseUrl". Set provider: openai to use an endpoint.')
        return self
