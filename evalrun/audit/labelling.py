"""The rows that a person is to label: a random sample of each cell, joined to the labels given so far."""

import hashlib
import heapq
import math
from collections.abc import Collection, Iterable
from functools import partial
from itertools import zip_longest
from pathlib import Path

from evalrun.audit.matching import CellAnswers, Match, RunIndex, TrialId, answer_at
from evalrun.audit.sheet import ANNOTATOR, Row, person, read_sheet, write_sheet
from evalrun.base.errors import UsageError
from evalrun.base.jsonio import encode, to_text
from evalrun.loading.decoding import Warn
from evalrun.records.run import Results
from evalrun.records.suite import Case

DEFAULT_SAMPLE = 100
# Answers with no verdict get this many places of a sample, and half of the rest.
_FIRST_PLACES = 20
SEEDS = 1000
"""A labels file does not state its seed, so there are few enough to try them all."""
_SAMPLES_TO_TRY_ALL_SEEDS = 100 * SEEDS


class Labelling:
    def __init__(
        self, results: Results, file: Path | None, warn: Warn, *, sample: int | None, seed: int | None, annotator: str
    ) -> None:
        """`file` holds the labels so far, if it exists. Its sample and seed stand in for those not given."""
        self._index = RunIndex(results)
        cells = self._index.answers.values()
        if not any(answers.judged or answers.without_verdict for answers in cells):
            raise UsageError(f"the run {results.run.run_id} has no answer to label. Name another.")
        self._cases = {(case.suite, case.id): case for cases in results.layout.cases.values() for case in cases}
        self._file, self._warn = file, warn
        self._annotator = annotator
        self._read()
        listed = {match.trial_id for match in self._matches}
        ranks: dict[TrialId, tuple[bool, bytes]] = {}
        for answers in cells:
            ranks |= _sample_of(answers, listed, sample, seed)
        self._trial_ids = sorted(ranks, key=ranks.__getitem__)
        self._add_missing_rows()

    def _read(self) -> None:
        self._stamp = _stamp(self._file)
        self.rows = read_sheet(self._file, self._warn) if self._file and self._stamp else []
        self._matches = self._index.match(self.rows)

    def _add_missing_rows(self) -> None:
        current: dict[TrialId, Row] = {}
        for match in sorted(self._matches, key=_is_labelled):
            if match.is_current and (not self._annotator or match.row.annotator == person(self._annotator)):
                current[match.trial_id] = match.row
        outdated = {id(match.row) for match in self._matches if not match.is_current and not match.row.holds_work}
        added = {trial_id: Row(self._cells_at(trial_id)) for trial_id in self._trial_ids if trial_id not in current}
        self.rows = [*(row for row in self.rows if id(row) not in outdated), *added.values()]
        self._current = current | added

    def _cells_at(self, trial_id: TrialId) -> dict[str, str]:
        named = {column: str(value) for column, value in trial_id._asdict().items()}
        if self._annotator:
            named[ANNOTATOR] = self._annotator
        return named | self.texts(trial_id)

    def texts(self, trial_id: TrialId) -> dict[str, str]:
        """What a labeller sees."""
        case = self._cases[trial_id.suite, trial_id.case]
        return {"input": _input(case), "expected": _expected(case), "answer": answer_at(self._index.results, trial_id)}

    def passages(self, trial_id: TrialId) -> list[str]:
        trial = self._index.results.trial(*trial_id)
        return list(((trial and trial.output) or {}).get("context") or ())

    @property
    def size(self) -> int:
        return len(self._trial_ids)

    def pending(self) -> list[TrialId]:
        """The trials that have no label yet, in the order of their lots."""
        return [trial_id for trial_id in self._trial_ids if self._current[trial_id].label is None]

    def label(self, trial_id: TrialId, label: bool | None) -> None:
        """Saves at once, along with what another program has written to the file meanwhile."""
        if _stamp(self._file) != self._stamp:
            self._read()
            self._add_missing_rows()
        self._current[trial_id].set_label(label)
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
    answers: CellAnswers, listed: set[TrialId], size: int | None, seed: int | None
) -> dict[TrialId, tuple[bool, bytes]]:
    """One cell's sample, each trial with its rank: first those with no verdict, and then by lot."""
    is_resumed = size is None and seed is None and any(trial_id in answers for trial_id in listed)
    size = size or DEFAULT_SAMPLE
    kept_for_judged = min(len(answers.judged), max(0, size - _FIRST_PLACES) // 2)
    without_verdict = min(len(answers.without_verdict), size - kept_for_judged)
    ranks = {}
    for kind, count in ((answers.without_verdict, without_verdict), (answers.judged, size - without_verdict)):
        so_far = listed.intersection(kind)
        own_seed = (seed_of(so_far, kind) or 0) if seed is None else seed
        drawn = so_far if is_resumed else draw(kind, count, own_seed)
        for trial_id in drawn:
            ranks[trial_id] = (kind is answers.judged, lot(own_seed, trial_id))
    return ranks


def _stamp(file: Path | None) -> tuple[int, int, int] | None:
    """Changes when the file does. None for one that is not there, or empty."""
    status = file.stat() if file and file.exists() else None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status and status.st_size else None


def _input(case: Case) -> str:
    """A session's later turns stand among its answers."""
    opening = case.by_turn()[0].input
    if not case.history:
        return to_text(opening)
    turns = [*case.history, {"role": "user", "content": opening}]
    return "\n".join(f"{turn['role']}: {to_text(turn['content'])}" for turn in turns)


def _expected(case: Case) -> str:
    """What the case asks of the answer, and not of retrieval."""
    if case.turns:
        by_turn = enumerate(map(_expected, case.by_turn()), 1)
        return "\n".join(f"turn {number}: {text}" for number, text in by_turn if text)
    asked = {key: value for key, value in case.expected.items() if not key.startswith(("context", "documents"))}
    if asked.keys() == {"answer"}:
        accepted = asked["answer"]
        return accepted if isinstance(accepted, str) else " | ".join(accepted)
    return "\n".join(f"{key}: {to_text(value)}" for key, value in asked.items())


def lot(seed: int, trial_id: TrialId) -> bytes:
    """The lowest lots are drawn, so a larger sample holds a smaller one, and any start of a sample is one too."""
    return hashlib.blake2b(encode([seed % SEEDS, *trial_id]), digest_size=8).digest()


def draw(trial_ids: Iterable[TrialId], count: int, seed: int) -> list[TrialId]:
    return heapq.nsmallest(count, trial_ids, key=partial(lot, seed))


def seed_of(sample: Collection[TrialId], trial_ids: Iterable[TrialId]) -> int | None:
    """The seed with which `draw` gives this sample, if there is one."""
    rest = [trial_id for trial_id in trial_ids if trial_id not in sample]
    # Among a handful of trials, some seed would draw any sample by chance.
    smaller_part = min(len(sample), len(rest), 20)
    is_telling = math.comb(len(sample) + len(rest), smaller_part) >= _SAMPLES_TO_TRY_ALL_SEEDS
    return next((seed for seed in range(SEEDS if is_telling else 1) if _draws(seed, sample, rest)), None)


def _draws(seed: int, sample: Iterable[TrialId], rest: Iterable[TrialId]) -> bool:
    """Whether the seed draws this sample. Taking the two in turn shows a wrong seed within a few lots."""
    highest_drawn, lowest_left = b"", b"\xff" * 9
    for drawn, left in zip_longest(sample, rest):
        if drawn:
            highest_drawn = max(highest_drawn, lot(seed, drawn))
        if left:
            lowest_left = min(lowest_left, lot(seed, left))
        if highest_drawn > lowest_left:
            return False
    return True
