"""One configured chat model: a call to it, with its tokens, cost and trace."""

from dataclasses import replace
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.chat import ChatReply, ChatRequest
from evalrun.contracts.http import StatusError
from evalrun.contracts.model_specs import ModelSpec
from evalrun.contracts.services import Services
from evalrun.models import prices
from evalrun.models.pinning import vendor_of
from evalrun.models.provider import Provider
from evalrun.models.service import Caching, Service
from evalrun.runtime.log import TrialLog


class ChatModel:
    def __init__(self, spec: ModelSpec, place: str, services: Services, caching: Caching) -> None:
        self.spec = spec
        self.place = place
        self.name = services.variables.expand(spec.model, f"{place}.model", secret=False)
        self.vendor = vendor_of(spec)
        self._provider: Provider = services.registry.get("provider", spec.provider)()
        self._service = Service(spec, self._provider, self._provider.url, place, services, caching)
        self._pricing = spec.pricing.to_pricing() if spec.pricing else None
        self._quirks: frozenset[str] = frozenset()
        # Looked up now, so that loading the price list is no trial's latency.
        self.is_priced = self._pricing is not None or prices.is_listed(self.name, self.vendor)

    def identity(self) -> Json:
        limits = {"maxTokens": self.spec.max_tokens, "optionCap": self.spec.option_cap}
        return {"service": self._service.identity, "model": self.name} | limits

    async def call(self, request: ChatRequest, role: str, log: TrialLog) -> ChatReply:
        if self.spec.max_tokens:
            request = replace(request, max_tokens=self.spec.max_tokens)
        step: Json = {"stage": "model", "role": role, "asked": self.name, "outcome": "unfinished"}
        log.trace.append(step)
        # Keyed by the request before any quirk, which the next run will not have learnt yet.
        step["request"] = self._provider.payload(self.name, request, frozenset())
        key = self._service.cache_key(step["request"], log)
        before = log.busy_seconds()
        try:
            body = await self._service.recall(key, log)
            cached = body is not None
            if not cached:
                body, seconds = await self._post(request, step, log)
            reply = self._parse(body)
        except TrialError as error:
            step["outcome"] = str(error)
            raise
        if not cached:
            self._service.remember(key, body, seconds, log)

        reply.model = reply.model or self.name
        own = prices.cell_pricing(log.cell) or self._pricing
        cost = 0.0 if cached else prices.price(reply.usage, reply.model, self.vendor, own)
        log.add_call(reply.usage, cost)
        step |= {"outcome": reply.finish, "id": reply.id, "model": reply.model, "reply": reply.text}
        step |= {"usage": reply.usage, "costUsd": cost, "cached": cached}
        step["durationMs"] = round((log.busy_seconds() - before) * 1000, 3)
        return reply

    def _parse(self, body: Any) -> ChatReply:
        try:
            return self._provider.parse(body)
        except TrialError as error:
            raise TrialError(str(error), {"reply": to_text(body)}) from None

    async def _post(self, request: ChatRequest, step: Json, log: TrialLog) -> tuple[Any, float]:
        while True:
            quirks = self._quirks
            if quirks:
                step |= {"request": self._provider.payload(self.name, request, quirks), "adapted": sorted(quirks)}
            try:
                return await self._service.post(step["request"], log)
            except StatusError as error:
                refused = error.response.status in (400, 422)
                quirk = self._provider.quirk_in(error.response.text, step["request"]) if refused else None
                if quirk is None or quirk in quirks:
                    raise
                self._quirks |= {quirk}
