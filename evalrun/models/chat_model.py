"""One configured chat model: a call to it, with its tokens, cost and trace."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.chat import ChatReply, ChatRequest
from evalrun.contracts.http import Response, StatusError
from evalrun.contracts.model_specs import ModelSpec
from evalrun.contracts.services import Services
from evalrun.models import prices
from evalrun.models.pinning import vendor_of
from evalrun.models.providers import NO_JSON_SCHEMA, Provider
from evalrun.models.service import Caching, Service
from evalrun.records.cost import Usage
from evalrun.replies.usage import read_usage
from evalrun.runtime.log import TrialLog

_NAMES_THE_FORMAT = re.compile(r"response_format|schema|json.(?:mode|output)|structured.output|grammar", re.IGNORECASE)
_NAMES_ANOTHER_CAUSE = re.compile(r"context|too long|api.key|credit|billing|quota|usage limit|spend", re.IGNORECASE)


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
        self.unsupported_settings = self._provider.unsupported_settings(self._service.own_headers)
        # Looked up now, so that loading the price list is no trial's latency.
        self.is_priced = self._pricing is not None or prices.is_listed(self.name, self.vendor)

    def identity(self) -> Json:
        limits = {"maxTokens": self.spec.max_tokens, "optionCap": self.spec.option_cap}
        return {"service": self._service.identity, "model": self.name} | limits

    async def call(self, request: ChatRequest, role: str, log: TrialLog) -> ChatReply:
        if self.spec.max_tokens:
            request = replace(request, max_tokens=self.spec.max_tokens)
        if "temperature" in self.unsupported_settings:
            request = replace(request, temperature=None)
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
        # In a prompt suite a cut-off reply is the trial's result. Other roles' trials err on one, or get past it.
        if not cached and not (role == "default" and reply.finish == "length"):
            self._service.remember(key, body, seconds, log)

        reply.model = reply.model or self.name
        cost = 0.0 if cached else self._price(reply.usage, reply.model, log)
        log.add_call(reply.usage, cost)
        step |= {"outcome": reply.finish, "id": reply.id, "model": reply.model, "reply": reply.text}
        step |= {"usage": reply.usage, "costUsd": cost, "cached": cached}
        step["durationMs"] = round((log.busy_seconds() - before) * 1000, 3)
        return reply

    def _price(self, usage: Usage | None, model: str, log: TrialLog) -> float | None:
        return prices.price(usage, model, self.vendor, prices.cell_pricing(log.cell) or self._pricing)

    def _pay_for_failure(self, log: TrialLog, body: Any) -> None:
        if isinstance(body, dict) and (usage := read_usage(body.get("usage"))):
            log.add_call(usage, self._price(usage, self.name, log))

    def _parse(self, body: Any) -> ChatReply:
        try:
            return self._provider.parse(body)
        except TrialError as error:
            raise TrialError(str(error), {"reply": to_text(body)}) from None

    async def _post(self, request: ChatRequest, step: Json, log: TrialLog) -> tuple[Any, float]:
        quirks = self._quirks
        while True:
            if quirks:
                step |= {"request": self._provider.payload(self.name, request, quirks), "adapted": sorted(quirks)}
            try:
                answered = await self._service.post(step["request"], log, partial(self._pay_for_failure, log))
            except StatusError as error:
                if remedy := self._provider.remedy_for(error.response.text):
                    raise StatusError(f"{error} ({remedy})", error.response) from None
                quirk = self._quirk_to_try(error.response, step["request"])
                if not quirk or self._provider.payload(self.name, request, quirks | {quirk}) == step["request"]:
                    raise
                quirks |= {quirk}
            else:
                # Kept only now that it has helped: one bad input must not change the calls that follow.
                self._quirks |= quirks
                return answered

    def _quirk_to_try(self, refusal: Response, payload: Json) -> str | None:
        """Servers refuse a schema in all sorts of words, so any refusal that could be one is tried without it."""
        if refusal.status not in (400, 422):
            return NO_JSON_SCHEMA if _NAMES_THE_FORMAT.search(refusal.text) and refusal.status != 429 else None
        if quirk := self._provider.quirk_in(refusal.text, payload):
            return quirk
        is_about_else = _NAMES_ANOTHER_CAUSE.search(refusal.text) and not _NAMES_THE_FORMAT.search(refusal.text)
        return None if is_about_else else NO_JSON_SCHEMA
