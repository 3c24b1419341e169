"""The rows that a person is to label: a random sample of each cell, joined to the labels given so far."""

import hashlib
import heapq
import math
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

from evalrun.audit.matching import Match, RunIndex, TrialId, answer_at
from evalrun.audit.sheet import Row, read_sheet, write_sheet
from evalrun.base.errors import UsageError
from evalrun.base.jsonio import encode, to_text
from evalrun.loading.decoding import Warn
from evalrun.records.run import Results
from evalrun.records.suite import Case

DEFAULT_SAMPLE = 100
SEEDS = 1000
"""A labels file does not state its seed, so there are few enough to try them all."""
_SAMPLES_TO_TRY_ALL_SEEDS = 100 * SEEDS


class Labelling:
    def __init__(self, results: Results, file: Path | None, sample: int | None, seed: int | None, warn: Warn) -> None:
        """`file` holds the labels so far, if it exists. Its sample and seed stand in for those not given."""
        self._index = RunIndex(results)
        if not any(self._index.verdicts.values()):
            raise UsageError(f"the run {results.run.run_id} has no trial whose answer passed or failed. Name another.")
        self._cases = {(case.suite, case.id): case for cases in results.layout.cases.values() for case in cases}
        self._file, self._warn = file, warn
        self._read()
        listed = {match.slot for match in self._matches}
        lots = {
            slot: lot(cell_seed, slot)
            for verdicts in self._index.verdicts.values()
            for cell_seed, slot in _sample_of(verdicts, listed, sample, seed)
        }
        self._slots = sorted(lots, key=lots.__getitem__)
        self._add_missing_rows()

    def _read(self) -> None:
        self._stamp = _stamp(self._file)
        self.rows = read_sheet(self._file, self._warn) if self._file and self._stamp else []
        self._matches = self._index.match(self.rows)

    def _add_missing_rows(self) -> None:
        current: dict[TrialId, Row] = {}
        for match in sorted(self._matches, key=_is_labelled):
            if match.is_current:
                current[match.slot] = match.row
        outdated = {id(match.row) for match in self._matches if not match.is_current and not match.row.holds_work}
        added = {slot: Row(self._cells_at(slot)) for slot in self._slots if slot not in current}
        self.rows = [*(row for row in self.rows if id(row) not in outdated), *added.values()]
        self._current = current | added

    def _cells_at(self, slot: TrialId) -> dict[str, str]:
        named = {column: str(value) for column, value in slot._asdict().items()}
        return named | self.texts(slot)

    def texts(self, slot: TrialId) -> dict[str, str]:
        """What a labeller sees."""
        case = self._cases[slot.suite, slot.case]
        return {"input": _input(case), "expected": _expected(case), "answer": answer_at(self._index.results, slot)}

    def passages(self, slot: TrialId) -> list[str]:
        trial = self._index.results.trial(*slot)
        return list(((trial and trial.output) or {}).get("context") or ())

    @property
    def size(self) -> int:
        return len(self._slots)

    def pending(self) -> list[TrialId]:
        """In shuffled order."""
        return [slot for slot in self._slots if self._current[slot].label is None]

    def label(self, slot: TrialId, label: bool | None) -> None:
        """Saves at once, along with what another program has written to the file meanwhile."""
        if _stamp(self._file) != self._stamp:
            self._read()
            self._add_missing_rows()
        self._current[slot].set_label(label)
        try:
            self._save()
        except KeyboardInterrupt:
            self._save()
            raise

    def _save(self) -> None:
        write_sheet(self.rows, str(self._file))
        self._stamp = _stamp(self._file)


def _is_labelled(match: Match) -> bool:
    return match.row.label is not None


def _sample_of(
    scored: Collection[TrialId], listed: set[TrialId], sample: int | None, seed: int | None
) -> Iterator[tuple[int, TrialId]]:
    """One cell's sample, each trial with the seed that orders it."""
    so_far = listed.intersection(scored)
    is_resumed = so_far and sample is None and seed is None
    if seed is None:
        seed = seed_of(so_far, scored) or 0
    for slot in so_far if is_resumed else draw(scored, sample or DEFAULT_SAMPLE, seed):
        yield seed, slot


def _stamp(file: Path | None) -> tuple[int, int, int] | None:
    """Changes when the file does. None for one that is not there, or empty."""
    status = file.stat() if file and file.exists() else None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status and status.st_size else None


def _input(case: Case) -> str:
    if not case.history:
        return to_text(case.input)
    turns = [*case.history, {"role": "user", "content": case.input}]
    return "\n".join(f"{turn['role']}: {to_text(turn['content'])}" for turn in turns)


def _expected(case: Case) -> str:
    """What the case asks of the answer, and not of retrieval."""
    asked = {key: value for key, value in case.expected.items() if not key.startswith(("context", "documents"))}
    if asked.keys() == {"answer"}:
        accepted = asked["answer"]
        return accepted if isinstance(accepted, str) else " | ".join(accepted)
    return "\n".join(f"{key}: {to_text(value)}" for key, value in asked.items())


def lot(seed: int, slot: TrialId) -> bytes:
    """The lowest lots are drawn, so a larger sample holds a smaller one, and any start of a sample is one too."""
    return hashlib.blake2b(encode([seed % SEEDS, *slot]), digest_size=8).digest()


def draw(slots: Iterable[TrialId], count: int, seed: int) -> list[TrialId]:
    return heapq.nsmallest(count, slots, key=partial(lot, seed))


def seed_of(sample: Collection[TrialId], slots: Iterable[TrialId]) -> int | None:
    """The seed with which `draw` gives this sample, if there is one."""
    rest = [slot for slot in slots if slot not in sample]
    # Among a handful of trials, some seed would draw any sample by chance.
    smaller_part = min(len(sample), len(rest), 20)
    is_telling = math.comb(len(sample) + len(rest), smaller_part) >= _SAMPLES_TO_TRY_ALL_SEEDS
    return next((seed for seed in range(SEEDS if is_telling else 1) if _draws(seed, sample, rest)), None)


def _draws(seed: int, sample: Iterable[TrialId], rest: Iterable[TrialId]) -> bool:
    """Takes the two in turn, since a wrong seed then shows within a few lots."""
    highest_drawn, lowest_left = b"", b"\xff" * 9
    for drawn, left in zip_longest(sample, rest):
        if drawn:
            highest_drawn = max(highest_drawn, lot(seed, drawn))
        if left:
            lowest_left = min(lowest_left, lot(seed, left))
        if highest_drawn > lowest_left:
            return False
    return True
