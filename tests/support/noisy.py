"""A seeded noisy system, compared with itself: for the regression test's false alarms and power."""

import json
import random
from dataclasses import dataclass

from evalrun.analysis.comparison import compare_baselines
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import Baseline, CellValues, Outcome, SuiteCases
from evalrun.store.baselines import decode_baseline, encode_baseline


@dataclass
class NoisySystem:
    """Three cases in ten are flaky, so that a tenth of all verdicts flip between equal runs."""

    cases: int = 100
    repeats: tuple[int, int] = (1, 1)
    cells: int = 1
    metrics: int = 8
    group_size: int = 1
    """The cases of a group pass or fail together in each repeat."""
    baseline: str = "run"
    """Or a `file`, or an `old file`, which has only means."""
    seed: int = 0

    def __post_init__(self):
        self._draw = random.Random(self.seed)
        self._others = [f"m{number}" for number in range(1, self.metrics)]

    def share_failing(self, drop, runs):
        return sum(any(cell.verdict == "worse" for cell in self.compare(drop).cells) for _ in range(runs)) / runs

    def compare(self, drop):
        """The first cell's pass rate falls by `drop`."""
        chances = [self._chance() for _ in range(self.cases // self.group_size)]
        before = self._run(chances, self.repeats[0], 0)
        if self.baseline != "run":
            before = self._from_file(before)
        return compare_baselines(before, self._run(chances, self.repeats[1], drop))

    def _chance(self):
        luck = self._draw.random()
        if luck < 0.3:
            return self._draw.random()
        return 1.0 if luck < 0.9 else 0.0

    def _run(self, chances, repeats, drop):
        kept = 1 - drop * len(chances) / sum(chances)
        cells = {("s", "0"): self._cell([chance * kept for chance in chances], repeats)}
        cells |= {("s", str(number)): self._cell(chances, repeats) for number in range(1, self.cells)}
        ids = [str(case) for case in range(self.cases)]
        groups = {case: str(int(case) // self.group_size) for case in ids} if self.group_size > 1 else {}
        specs = {"passRate": PASS_RATE} | {name: MetricSpec(name=name, per_case=True) for name in self._others}
        return Baseline("", cells, {"s": SuiteCases(set(ids), specs, groups, repeats)})

    def _cell(self, chances, repeats):
        """The other metrics are noise that shows nothing of a drop, which is the hardest case for a shared 5%."""
        random = self._draw.random
        passes = self._by_case([sum(random() < chance for _ in range(repeats)) for chance in chances])
        by_repeat = {name: self._by_case([self._noise(repeats) for _ in chances]) for name in self._others}
        means = {name: {case: sum(own) / repeats for case, own in cases.items()} for name, cases in by_repeat.items()}
        return CellValues({case: Outcome(passed, repeats) for case, passed in passes.items()}, means, by_repeat)

    def _noise(self, repeats):
        return [1.0 if self._draw.random() < 0.9 else self._draw.choice((0.0, 0.25, 0.5)) for _ in range(repeats)]

    def _by_case(self, by_group):
        return {str(case): by_group[case // self.group_size] for case in range(self.cases)}

    def _from_file(self, baseline):
        document = json.loads(encode_baseline(baseline))
        if self.baseline == "old file":
            document["formatVersion"] = 2
            del document["suites"]
            for cell in document["cells"]:
                for line in cell["cases"].values():
                    if isinstance(line, dict):
                        line.pop("repeats", None)
        return decode_baseline(document, "baseline.json")
