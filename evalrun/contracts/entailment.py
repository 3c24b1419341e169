"""What an entailment model must do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


class Pair(NamedTuple):
    premise: str
    hypothesis: str


class Inference(NamedTuple):
    """How likely the premise is to entail the hypothesis, and to contradict it."""

    entailment: float
    contradiction: float


Infer = Callable[[Sequence[Pair]], list[Inference]]


class EntailmentModel(Protocol):
    def identity(self) -> str:
        """A digest that changes with the model, and needs no loading."""

    def require(self) -> None:
        """Raises UsageError for what can be told without loading it."""

    def load(self) -> None:
        """Blocks, and downloads the model if need be. Raises UsageError."""

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        """Blocks. A pair that is too long for the model is read in windows."""
