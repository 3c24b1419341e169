"""Prints how often `--regression significant` fails an unchanged noisy system, and one that lost ten points.

usage: python -m perf.regression [RUNS]
"""

import statistics
import sys

from tests.support.noisy import NoisySystem

SYSTEMS = [
    NoisySystem(repeats=(1, 1)),
    NoisySystem(repeats=(3, 3)),
    NoisySystem(repeats=(3, 3), cells=5),
    NoisySystem(repeats=(3, 3), baseline="old file"),
    NoisySystem(repeats=(1, 5)),
    NoisySystem(repeats=(5, 1)),
    NoisySystem(repeats=(3, 3), group_size=5),
    NoisySystem(repeats=(1, 5), group_size=5),
]


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print("| Repeats | Cells | Group size | Baseline | False alarms | Caught | Says it could miss |")
    for system in SYSTEMS:
        spots = [system.compare(0).cells[0].blind_spot for _ in range(20)]
        could_miss = statistics.median(spot.drop for spot in spots if spot)
        design = [" and ".join(map(str, system.repeats)), system.cells, system.group_size, system.baseline]
        shares = [f"{system.share_failing(0, runs):.1%}", f"{system.share_failing(0.1, runs):.0%}"]
        print("|", " | ".join(map(str, [*design, *shares, f"{could_miss * 100:.0f} points"])), "|", flush=True)


if __name__ == "__main__":
    main()
