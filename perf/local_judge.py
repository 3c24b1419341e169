"""How well groundedness and the local judge tell faithful answers from the rest, and the judge's weights.

    python perf/local_judge.py FOLDER [--held-out] [--sets NAME...] [--limit N] [--cache FILE] [--speed]

FOLDER has edits.jsonl, ragtruth-qa.jsonl and ragtruth-summary.jsonl. A line has `question`, `passages`, `answer` and
`faithful`, and `group` where several share a source. Half of the sources are held out: nothing is fitted to them, and
only --held-out reads them. It needs the extra `local`.
"""

import argparse
import hashlib
import json
import random
import resource
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from graded import lines_of
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

from evalrun.contracts.entailment import DEFAULT_MODEL, Inference, Pair
from evalrun.models.local import LocalModel
from evalrun.scoring.entailment import WEIGHTS, Weights, chance_of_support, faithfulness, infer_sentences
from evalrun.scoring.groundedness import Grounding, grounding

SETS = ("edits", "ragtruth-qa", "ragtruth-summary")
FITTED_TO = ("edits", "ragtruth-qa")


class Judged(NamedTuple):
    source: str
    is_faithful: bool
    by_words: Grounding
    inferences: list[Inference]

    def chances(self, weights: Weights = WEIGHTS) -> list[float]:
        pairs = zip(self.by_words.sentences, self.inferences, strict=True)
        return [chance_of_support(sentence, inference, weights) for sentence, inference in pairs]


class KeptModel:
    """Keeps the model's replies in a file, so that fitting again takes no time."""

    def __init__(self, file: Path | None) -> None:
        self.model = LocalModel(DEFAULT_MODEL, "perf", Path(), print)
        self._file = file
        lines = lines_of(file) if file and file.exists() else []
        self._told = {Pair(*line[:2]): Inference(*line[2:]) for line in lines}

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        if new := [pair for pair in pairs if pair not in self._told]:
            self._told.update(zip(new, self.model.infer(new), strict=True))
            if self._file:
                with self._file.open("a", encoding="utf-8") as stream:
                    stream.writelines(json.dumps([*pair, *self._told[pair]]) + "\n" for pair in new)
        return [self._told[pair] for pair in pairs]


def source_of(line: dict) -> str:
    return line.get("group") or " ".join(line["passages"])


def part_of(path: Path, *, held_out: bool, limit: int | None) -> list[dict]:
    lines = [line for line in lines_of(path) if hashlib.sha256(source_of(line).encode()).digest()[0] % 2 == held_out]
    random.Random(1).shuffle(lines)
    return lines[:limit]


def judge(lines: Sequence[dict], model: KeptModel) -> list[Judged]:
    """Leaves out refusals, which get no value."""
    judged = []
    for line in lines:
        by_words = grounding(line["question"], line["answer"], line["passages"])
        if by_words and by_words.sentences:
            inferences = infer_sentences(line["question"], by_words.sentences, line["passages"], model.infer)
            judged.append(Judged(source_of(line), line["faithful"], by_words, inferences))
    return judged


def fit(sets: Sequence[Sequence[Judged]]) -> Weights:
    """An answer is faithful when each of its sentences is. Each set counts the same."""

    def loss(weights: np.ndarray) -> float:
        total = 0.001 * np.sum(weights[1:] ** 2)
        for answers in sets:
            for one in answers:
                # Contradictions have a fixed factor of their own, which is not fitted.
                uncontradicted = one._replace(inferences=[Inference(told.entailment, 0) for told in one.inferences])
                chance = np.prod(uncontradicted.chances(Weights(*weights)))
                total -= np.log((chance if one.is_faithful else 1 - chance) + 1e-9) / len(answers)
        return total

    return Weights(*minimize(loss, np.zeros(len(WEIGHTS))).x.round(2).tolist())


def interval(judged: Sequence[Judged], values: Sequence[float]) -> str:
    """95%, from resampling the sources."""
    places: dict[str, list[int]] = {}
    for place, one in enumerate(judged):
        places.setdefault(one.source, []).append(place)
    dice, areas = random.Random(0), []
    for _ in range(500):
        sample = np.concatenate(dice.choices(list(places.values()), k=len(places)))
        areas.append(roc_auc_score([judged[place].is_faithful for place in sample], np.take(values, sample)))
    return "{:.2f} to {:.2f}".format(*np.nanquantile(areas, [0.025, 0.975]))


def print_figures(name: str, judged: Sequence[Judged]) -> None:
    truth = np.array([one.is_faithful for one in judged])
    values = [faithfulness(one.by_words.sentences, one.chances()) for one in judged]
    marked = np.array([min(one.chances()) < 0.5 for one in judged])
    by_words = [one.by_words.value for one in judged]
    print(
        f"{name}: {len(judged)} answers, AUC by words {roc_auc_score(truth, by_words):.3f}, "
        f"local {roc_auc_score(truth, values):.3f} ({interval(judged, values)}); a sentence is marked in "
        f"{marked[~truth].mean():.0%} of the unfaithful and {marked[truth].mean():.0%} of the faithful",
        flush=True,
    )


def print_speed(lines: Sequence[dict], model: LocalModel) -> None:
    model.load()
    seconds = []
    for line in lines:
        by_words = grounding(line["question"], line["answer"], line["passages"])
        if by_words and len(by_words.sentences) == 6 and len(seconds) < 10:
            started = time.perf_counter(), time.process_time()
            infer_sentences(line["question"], by_words.sentences, line["passages"], model.infer)
            seconds.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = np.median(seconds, axis=0)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Six sentences: {wall:.1f} s, {cpu:.1f} s of CPU (median of {len(seconds)}); at most {megabytes:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--speed", action="store_true", help="Only time the model.")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--limit", type=int, help="Answers of each set, drawn with a fixed seed.")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    model = KeptModel(options.cache)
    if options.speed:
        print_speed(part_of(options.folder / "ragtruth-qa.jsonl", held_out=False, limit=None), model.model)
        return
    judged = {}
    for name in options.sets:
        lines = part_of(options.folder / f"{name}.jsonl", held_out=options.held_out, limit=options.limit)
        judged[name] = judge(lines, model)
        print_figures(name, judged[name])
    if not options.held_out and judged.keys() >= set(FITTED_TO):
        print(fit([judged[name] for name in FITTED_TO]))


if __name__ == "__main__":
    main()
