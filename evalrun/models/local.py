"""The local judge: an entailment model on this machine, run by transformers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError, describe, listing
from evalrun.base.jsonio import digest
from evalrun.base.text import excerpt
from evalrun.contracts.entailment import DEFAULT_MODEL, Inference, Pair

# The weights in scoring/entailment.py are fitted to this one.
_DEFAULT_REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
_MOST_TOKENS = 512
# On a CPU, larger batches take more memory and no less time.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384, "mps": 4096}
_FEWEST_WORDS_KNOWN = 100
_PROGRESS_EVERY_S = 3.0


class LocalModel:
    """An entailment model on this machine, as a judge.

    Building it imports nothing heavy, and loads nothing.
    """

    def __init__(self, name: str, place: str, folder: Path, warn: Callable[[str], None]) -> None:
        """`name` is a folder, found from `folder`, or a hub's name with an optional "@revision"."""
        self._name = name
        self._place, self._warn = place, warn
        self._path = folder / Path(name).expanduser()
        self._lock = threading.Lock()
        self._network: Network | None = None

    def _source(self) -> tuple[str, str | None]:
        if self._path.is_dir():
            return str(self._path), None
        name, _, revision = self._name.partition("@")
        return name, revision or (_DEFAULT_REVISION if name == DEFAULT_MODEL else None)

    def identity(self) -> str:
        """A folder that was trained again does not inherit the old verdicts."""
        if not self._path.is_dir():
            return digest(self._source())
        files = sorted(file for file in self._path.iterdir() if file.is_file())
        return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    def require(self) -> None:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise UsageError(
                'the local judge needs the extra "local". In evalrun\'s checkout, run: pip install ".[local]"\n'
                "Without a GPU, first take the far smaller CPU build: "
                "pip install torch --index-url https://download.pytorch.org/whl/cpu"
            )
        is_a_path = self._name.startswith((".", "/", "~")) or self._name.count("/") > 1
        if is_a_path and not self._path.is_dir():
            raise UsageError(f"{self._place}: there is no folder {self._path}. Correct the path, or give a hub's name.")

    def load(self) -> None:
        with self._lock:
            if self._network is None:
                self.require()
                self._network = self._loaded()

    def _loaded(self) -> "Network":
        source, revision = self._source()
        try:
            try:
                return Network(source, revision, download=False)
            except OSError:
                if self._path.is_dir():
                    raise
            self._warn(f"downloading the local judge's model, {source}. Later runs will find it on this machine.")
            with _showing_progress(source, self._warn):
                return Network(source, revision, download=True)
        except Exception as error:
            raise UsageError(
                f'{self._place}: the model "{self._name}" cannot be loaded: {excerpt(describe(error), 300)}\n'
                "Check its name and the network. With no network, copy the model's folder here, and name it under "
                "models: {judge: {provider: local, model: FOLDER}}."
            ) from error

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        self.load()
        assert self._network
        with self._lock:
            windows = {pair: list(self._windows(pair, self._network)) for pair in dict.fromkeys(pairs)}
            parts = chain.from_iterable(windows.values())
            asked = list(dict.fromkeys(chain.from_iterable(parts)))
            inferred = dict(zip(asked, self._network.infer(asked), strict=True))
        return [_pooled(windows[pair], inferred) for pair in pairs]

    def _windows(self, pair: Pair, network: "Network") -> Iterator[list[Pair]]:
        """For each part of the hypothesis, its pair with each part of the premise. Most pairs fit whole."""
        if network.tokens_in(pair) <= network.most_tokens:
            yield [pair]
            return

        def fits(text: str) -> bool:
            return network.tokens_in(Pair(text, " ")) <= network.most_tokens // 2

        premises = _halved_until(fits, pair.premise, overlap=1 / 8)
        for hypothesis in _halved_until(fits, pair.hypothesis, overlap=0):
            yield [Pair(premise, hypothesis) for premise in premises]


@contextmanager
def _showing_progress(source: str, warn: Callable[[str], None]) -> Iterator[None]:
    """The hub's own bars show neither in a log nor beside the run's bar, so the size of its folder is told instead."""
    finished = threading.Event()

    def tell() -> None:
        told = 0
        while not finished.wait(_PROGRESS_EVERY_S):
            # A file is renamed when it is whole.
            with suppress(OSError):
                megabytes = sum(file.stat().st_size for file in _downloads_of(source).iterdir()) // 1_000_000
                if megabytes > told:
                    warn(f"downloaded {megabytes} MB of {source}")
                    told = megabytes

    threading.Thread(target=tell, daemon=True, name="evalrun-download").start()
    try:
        yield
    finally:
        finished.set()


def _downloads_of(source: str) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, f"models--{source.replace('/', '--')}", "blobs")


def _halved_until(fits: Callable[[str], bool], text: str, overlap: float) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    middle = text.find(" ", len(text) // 2, len(text) * 5 // 8) + 1 or len(text) // 2
    halves = (text[:middle], text[middle - int(len(text) * overlap) :])
    return [part for half in halves for part in _halved_until(fits, half, overlap)]


def _pooled(parts: Sequence[Sequence[Pair]], inferred: dict[Pair, Inference]) -> Inference:
    """Each part of a hypothesis goes by the window that says most about it, and the whole by its weakest part."""
    decisive = [max(map(inferred.__getitem__, windows), key=max) for windows in parts]
    return Inference(min(one.entailment for one in decisive), max(one.contradiction for one in decisive))


class Network:
    """All that touches torch and transformers."""

    def __init__(self, source: str, revision: str | None, *, download: bool) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        options = {"revision": revision, "local_files_only": not download, "trust_remote_code": False}
        # The weights come last, so a download that was interrupted is never taken for a whole one.
        self._tokenizer = AutoTokenizer.from_pretrained(source, **options)
        model = AutoModelForSequenceClassification.from_pretrained(source, dtype=torch.float32, **options)
        if len(self._tokenizer) < _FEWEST_WORDS_KNOWN:
            raise OSError("its tokenizer's files are missing")
        self._labels = _label_places(model.config.id2label)
        self._device = "cpu"
        if torch.cuda.is_available():
            self._device = "cuda"
        elif torch.backends.mps.is_available():
            self._device = "mps"
        self._model = model.to(self._device).eval()
        positions = getattr(model.config, "max_position_embeddings", _MOST_TOKENS)
        self.most_tokens: int = min(_MOST_TOKENS, self._tokenizer.model_max_length, positions)

    def tokens_in(self, pair: Pair) -> int:
        return len(self._encoded([pair])["input_ids"][0])

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        import torch

        entailment, contradiction = self._labels
        told: dict[Pair, Inference] = {}
        for batch in batches({pair: self.tokens_in(pair) for pair in pairs}, _BATCH_TOKENS[self._device]):
            with torch.inference_mode():
                encoded = self._encoded(batch, padding=True, return_tensors="pt").to(self._device)
                rows = self._model(**encoded).logits.softmax(dim=-1).tolist()
            for pair, row in zip(batch, rows, strict=True):
                told[pair] = Inference(row[entailment], 0.0 if contradiction is None else row[contradiction])
        return [told[pair] for pair in pairs]

    def _encoded(self, pairs: Sequence[Pair], **options: Any) -> Any:
        premises, hypotheses = zip(*pairs, strict=True)
        # A "[SEP]" in an answer is text, and does not start another part.
        return self._tokenizer(list(premises), list(hypotheses), split_special_tokens=True, **options)


def batches(lengths: dict[Pair, int], most_tokens: int) -> Iterator[list[Pair]]:
    """Pairs of like length together, since each is padded to the longest of its batch."""
    batch: list[Pair] = []
    for pair in sorted(lengths, key=lengths.__getitem__):
        if batch and lengths[pair] * (len(batch) + 1) > most_tokens:
            yield batch
            batch = []
        batch.append(pair)
    if batch:
        yield batch


def _label_places(labels: dict[int, str]) -> tuple[int, int | None]:
    """Those of entailment and contradiction. A model of two classes has no contradiction."""
    places = {label.lower(): place for place, label in labels.items()}
    if "entailment" not in places:
        raise ValueError(f'it is no entailment model, as its labels are {listing(places)}, and none is "entailment"')
    return places["entailment"], places.get("contradiction")
