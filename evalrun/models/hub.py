"""Sends each chat call to the right model, fails over where allowed, and records who answered."""

from collections.abc import Mapping

from evalrun.base.errors import TrialError, Unavailable, UsageError
from evalrun.base.jsonio import Json, digest, to_text
from evalrun.base.secrets import SOUNDS_SECRET, VARIABLE
from evalrun.contracts.chat import ChatReply, ChatRequest, Role
from evalrun.contracts.model_specs import ModelSpec
from evalrun.contracts.services import Services
from evalrun.models import prices
from evalrun.models.chat_model import ChatModel
from evalrun.models.pinning import may_fail_over, route, same_model, vendor_of
from evalrun.models.service import Caching, telling_headers
from evalrun.records.cell_config import CellConfig
from evalrun.records.cost import Pricing, Usage
from evalrun.runtime.log import TrialLog


class ModelHub:
    def __init__(
        self, specs: Mapping[str, ModelSpec], file: str, services: Services, caching: Caching, *, need_prices: bool
    ) -> None:
        self._specs = specs
        self._file = file
        self._services = services
        self._caching = caching
        self._need_prices = need_prices
        self._models: dict[str, ChatModel] = {}

    def _route(self, role: Role, cell: CellConfig) -> list[ChatModel]:
        names = route(self._specs, role, cell)
        for name in names:
            if name not in self._models:
                place = f"{self._file}: models.{name}"
                if self._services.local_model(name):
                    raise UsageError(f"{place}: a local model can only judge, and this needs a chat model. Name one.")
                self._models[name] = ChatModel(self._specs[name], place, self._services, self._caching)
        return [self._models[name] for name in names]

    def require(self, role: Role, cell: CellConfig) -> Json:
        models = self._route(role, cell)
        for model in models:
            if self._need_prices and not model.is_priced and not prices.cell_pricing(cell):
                raise UsageError(
                    f'{model.place}: no price is known for "{model.name}", so --max-cost could not hold. '
                    "Add pricing: {inputPricePerMillion: ..., outputPricePerMillion: ...}."
                )
            self._note_unsupported(model, cell)
        return {role: [model.identity() for model in models]}

    def _note_unsupported(self, model: ChatModel, cell: CellConfig) -> None:
        for setting, reason in model.unsupported_settings.items():
            if cell.get(setting) is not None:
                self._services.warn_once(f"{model.place}: the cells' {setting} is not sent, as {reason}.")

    def has_own(self, role: Role) -> bool:
        return role in self._specs

    def identity(self, role: Role, cell: CellConfig) -> str | None:
        try:
            return digest([self._identity_of(name) for name in route(self._specs, role, cell)])
        except (Unavailable, UsageError):
            return None

    def _identity_of(self, entry: str) -> list[object]:
        """Who answers, and not how much it may say or what that costs."""
        spec, variables = self._specs[entry], self._services.variables
        place = f"{self._file}: models.{entry}"
        written = [spec.model, (spec.base_url or "").rstrip("/"), telling_headers(spec)]
        settings = [name for name in VARIABLE.findall(to_text(written)) if not SOUNDS_SECRET.search(name)]
        return [spec.provider, written, [variables.get(name, place, secret=False) for name in settings]]

    async def chat(self, role: Role, request: ChatRequest, log: TrialLog) -> ChatReply:
        models = self._route(role, log.cell)
        failures: list[TrialError] = []
        for model in models:
            try:
                reply = await model.call(request, role, log)
            except TrialError as error:
                failures.append(error)
                continue
            pinned, answered = models[0], reply.model or model.name
            strayed = "modelId" in log.cell and not same_model(pinned.name, answered, pinned.spec.aliases)
            _record(log, answered, model.vendor, fell_back=bool(failures), broken_pin=pinned.name if strayed else None)
            return reply
        reasons = (f"model {model.name}: {failure}" for model, failure in zip(models, failures, strict=True))
        raise TrialError("; then ".join(reasons), failures[-1].output)

    def price(self, model: str | None, usage: Usage | None, log: TrialLog, pricing: Pricing | None) -> float | None:
        entry = self._entry_for(model or log.cell.get("modelId"))
        own = prices.cell_pricing(log.cell) or pricing
        if own is None and entry and entry.pricing:
            own = entry.pricing.to_pricing()
        with log.paused():
            return prices.price(usage, model, vendor_of(entry) if entry else None, own)

    def account(self, model: str | None, usage: Usage | None, log: TrialLog, pricing: Pricing | None = None) -> None:
        if usage:
            log.add_spending(usage, self.price(model, usage, log, pricing))
        if model:
            entry = self._entry_for(model)
            broken_pin = self._pin_broken_by(model, log.cell.get("modelId"))
            _record(log, model, vendor_of(entry) if entry else None, fell_back=False, broken_pin=broken_pin)

    def _pin_broken_by(self, model: str, pin: str | None) -> str | None:
        """The pinned model's name, if `model` is another. A pin may name a model, or an entry of the settings."""
        if pin is None or same_model(pin, model):
            return None
        entry = self._entry_for(pin)
        if entry is None:
            return pin
        return None if same_model(entry.model, model, entry.aliases) else entry.model

    def _entry_for(self, model: str | None) -> ModelSpec | None:
        if model is None:
            return None
        if model in self._specs:
            return self._specs[model]
        return next((spec for spec in self._specs.values() if same_model(spec.model, model, spec.aliases)), None)


def _record(log: TrialLog, model: str, vendor: str | None, *, fell_back: bool, broken_pin: str | None) -> None:
    """Notes who answered. Raises TrialError for a broken pin, unless the cell allows failover."""
    log.ran.update(model=model, vendor=vendor, failedOver=log.ran["failedOver"] or fell_back or bool(broken_pin))
    if broken_pin and not may_fail_over(log.cell):
        raise TrialError(
            f'the cell pins "{broken_pin}", but "{model}" answered. '
            'If they are one model, list that name under its "aliases"; to allow another, set "failover": true.'
        )
