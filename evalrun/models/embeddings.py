"""Sentence embeddings, made on this machine or by an OpenAI-compatible endpoint."""

import importlib.util
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalrun.base.errors import TrialError, Unavailable, describe
from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt
from evalrun.contracts.http import StatusError
from evalrun.contracts.model_specs import EmbeddingsSpec
from evalrun.contracts.services import Services
from evalrun.models import prices
from evalrun.models.providers import OpenAIProvider
from evalrun.models.service import Caching, Service
from evalrun.records.cost import Usage
from evalrun.replies.usage import token_count
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

DEFAULT_LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 64

Vectors = NDArray[np.float32]
_one_at_a_time = threading.Lock()


def _unit_rows(rows: Any) -> Vectors:
    vectors = np.asarray(rows, dtype=np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths == 0, 1, lengths)).astype(np.float32)


@cache
def _local_model(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name == DEFAULT_LOCAL_MODEL:
        source = ModelSource(hf=name)
        with suppress(ValueError):  # It is known already, from a try whose download failed.
            TextEmbedding.add_custom_model(name, pooling=PoolingType.MEAN, normalization=True, sources=source, dim=384)
    # fastembed's own default is the temporary folder, where the download would not last.
    lasting = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fastembed"
    return TextEmbedding(name, cache_dir=os.environ.get("FASTEMBED_CACHE_PATH", str(lasting)))


class LocalEmbedder:
    def __init__(self, spec: EmbeddingsSpec) -> None:
        if importlib.util.find_spec("fastembed") is None:
            raise Unavailable('needs local embeddings: in evalrun\'s checkout, run pip install ".[embeddings]"')
        self.name = spec.model or DEFAULT_LOCAL_MODEL

    async def embed(self, texts: Sequence[str], log: TrialLog) -> Vectors:
        try:
            return _unit_rows(await offload.call(self._embed, texts))
        except Exception as error:
            raise TrialError(f"the embedding model {self.name} failed: {excerpt(describe(error))}") from error

    def _embed(self, texts: Sequence[str]) -> list[Any]:
        with _one_at_a_time:
            model = _local_model(self.name)
        return list(model.embed(list(texts), batch_size=_BATCH))


def _embeddings_url(base_url: str) -> str:
    return base_url.removesuffix("/embeddings") + "/embeddings"


class RemoteEmbedder:
    def __init__(self, spec: EmbeddingsSpec, place: str, services: Services, caching: Caching) -> None:
        self.name = services.variables.expand(spec.model or "", f"{place}.model", secret=False)
        self._pricing = spec.pricing.to_pricing() if spec.pricing else None
        self._most_texts = _BATCH
        self._service = Service(spec, OpenAIProvider(), _embeddings_url, place, services, caching)

    async def embed(self, texts: Sequence[str], log: TrialLog) -> Vectors:
        batches = [list(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        return np.concatenate([await self._embed_batch(batch, log) for batch in batches])

    async def _embed_batch(self, texts: list[str], log: TrialLog) -> Vectors:
        payload = {"model": self.name, "input": texts}
        key = self._service.cache_key(payload, log)
        body = await self._service.recall(key, log)
        cached = body is not None
        if not cached:
            body, seconds = await self._post(texts, log)
        vectors = _read_vectors(body, len(texts))
        if not cached:
            self._service.remember(key, body, seconds, log)
        tokens = _tokens_in(body)
        usage = Usage(input_tokens=tokens, output_tokens=0) if tokens else None
        with log.paused():
            log.add_call(usage, 0.0 if cached else prices.price(usage, self.name, "openai", self._pricing))
        return vectors

    async def _post(self, texts: list[str], log: TrialLog) -> tuple[Any, float]:
        """A batch that the server refuses goes in halves. They are joined again, so the cache never sees the split."""
        if len(texts) <= self._most_texts:
            try:
                return await self._service.post({"model": self.name, "input": texts}, log)
            except StatusError as error:
                if error.response.status not in (400, 413, 422) or len(texts) == 1:
                    raise
        middle = (len(texts) + 1) // 2
        rows, tokens, seconds = [], [], 0.0
        for half in (texts[:middle], texts[middle:]):
            body, took = await self._post(half, log)
            rows += _read_vectors(body, len(half)).tolist()
            tokens.append(_tokens_in(body))
            seconds += took
        self._most_texts = min(self._most_texts, middle)
        usage = {"prompt_tokens": sum(tokens)} if all(tokens) else None
        return {"data": [{"embedding": row} for row in rows], "usage": usage}, seconds


def _tokens_in(body: Any) -> int:
    reported = body.get("usage")
    return (token_count(reported.get("prompt_tokens")) or 0) if isinstance(reported, dict) else 0


def _read_vectors(body: Any, count: int) -> Vectors:
    try:
        rows = sorted(body["data"], key=lambda row: row.get("index", 0))
        vectors = _unit_rows([row["embedding"] for row in rows])
        if len(vectors) == count and vectors.size and np.isfinite(vectors).all():
            return vectors
    except (LookupError, TypeError, ValueError, AttributeError):
        pass
    raise TrialError(f"the reply does not hold {count} embeddings: {excerpt(to_text(body))}")
