"""A run's models, connections and files. Each is imported and made only when something asks for it."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

from evalrun.base.errors import Unavailable
from evalrun.base.secrets import Variables, protect_environment
from evalrun.contracts.entailment import EntailmentModel
from evalrun.contracts.http import Endpoint
from evalrun.contracts.model_specs import LOCAL
from evalrun.contracts.registry import Registry
from evalrun.contracts.services import Embedder, Models
from evalrun.engine.options import RunOptions
from evalrun.engine.oracles import Oracles
from evalrun.loading.decoding import Warn
from evalrun.loading.documents import read_as_text
from evalrun.loading.settings import Settings
from evalrun.models.service import Caching, ReplyCache
from evalrun.runtime.resources import RunResources
from evalrun.transport.pacing import Pacer, Pacing

if TYPE_CHECKING:
    from evalrun.transport.connections import Connections

RegistryFactory = Callable[[Settings], Registry]


class RunServices:
    def __init__(self, settings: Settings, registry: Registry, options: RunOptions, warn: Warn) -> None:
        self.settings = settings
        self.registry = registry
        self.options = options
        self.warn = warn
        self.warn_once: Warn = cache(warn)
        self.folder = settings.folder
        self.builders = settings.spec.builders
        protect_environment(settings.environment)
        self.dotenv: Mapping[str, str] = settings.dotenv
        self.resources = RunResources(options.concurrency, settings.spec.plugins)
        self.variables = Variables(settings.environment)
        self.oracles = Oracles(options, warn)
        self.files: dict[str, str] = {}
        self.pacer: Pacing = Pacer()
        self.caching = Caching(only=options.cache_only)
        self._connections: Connections | None = None
        self._endpoints: dict[str, Endpoint] = {}
        self._embedder: Embedder | None = None
        self._local_models: dict[str, EntailmentModel] = {}

    def warm_up(self, chosen: str | None = None) -> None:
        """For the target that the run is likely to use, while the suites are still to be read."""
        targets = self.settings.spec.targets
        if (name := chosen or self.settings.spec.default_target or next(iter(targets), "")) in targets:
            spec = self.settings.target_spec(name, self.registry)
            self.registry.get("target", spec.type).warm_up(spec, self)

    def use_cache(self, replies: ReplyCache) -> None:
        if self.options.cache or self.options.cache_only:
            self.caching.cache = replies

    @cached_property
    def models(self) -> Models:
        from evalrun.models.hub import ModelHub

        need_prices = self.options.max_cost is not None and not self.options.cache_only
        return ModelHub(self.settings.spec.models, self.settings.name, self, self.caching, need_prices=need_prices)

    def read_text(self, name: str) -> str:
        if name not in self.files:
            self.files[name] = read_as_text(self.folder / name, self.warn)
        return self.files[name]

    def endpoint(self, name: str, requests_per_minute: float | None = None) -> Endpoint:
        from evalrun.transport.connections import Connections
        from evalrun.transport.endpoint import HttpEndpoint

        self._connections = self._connections or Connections(self.dotenv, self.folder)
        if name not in self._endpoints:
            retries = self.options.retries
            self._endpoints[name] = HttpEndpoint(name, self._connections, self.pacer, retries, requests_per_minute)
        return self._endpoints[name]

    def local_model(self, entry: str | None) -> EntailmentModel | None:
        models = self.settings.spec.models
        entry = entry or ("judge" if "judge" in models else "default")
        if entry not in models or models[entry].provider != LOCAL or not self.registry.is_default("provider", LOCAL):
            return None
        place = f"{self.settings.name}: models.{entry}"
        name = self.variables.expand(models[entry].model, f"{place}.model", secret=False)
        if name not in self._local_models:
            self._local_models[name] = self.registry.get("provider", LOCAL)(name, place, self.folder, self.warn)
        return self._local_models[name]

    def embedder(self) -> Embedder:
        if (spec := self.settings.spec.embeddings) is None:
            raise Unavailable(f'needs embeddings: add "embeddings: {{provider: local}}" to {self.settings.name}')
        if self._embedder is None:
            from evalrun.models.embeddings import LocalEmbedder, RemoteEmbedder

            place = f"{self.settings.name}: embeddings"
            self._embedder = (
                LocalEmbedder(spec) if spec.provider == "local" else RemoteEmbedder(spec, place, self, self.caching)
            )
        return self._embedder

    async def close(self) -> None:
        try:
            await self.oracles.close()
        finally:
            self.resources.close()
            if self._connections:
                await self._connections.close()
