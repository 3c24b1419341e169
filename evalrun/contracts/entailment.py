"""What an entailment model must do."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Pair(NamedTuple):
    premise: str
    hypothesis: str


class Inference(NamedTuple):
    """How likely the premise is to entail the hypothesis, and to contradict it."""

    entailment: float
    contradiction: float


class EntailmentModel(Protocol):
    name: str

    def load(self) -> None:
        """Blocks, and downloads the model if need be. Raises UsageError."""

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        """Blocks. A pair that is too long for the model is read in windows."""
