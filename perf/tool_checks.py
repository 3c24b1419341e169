"""How often the checks on tools agree with a benchmark's own rewards.

    python perf/tool_checks.py DIR

DIR is a project of recorded agent runs. Its rewards.jsonl has the `id`, `repeat` and `reward` of each.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from graded import lines_of

Verdicts = dict[tuple[str, int], bool]
"""By case and repeat."""


def run_a_copy(project: Path) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", copy_function=shutil.copyfile)
        copy.chmod(0o755)
        command = [sys.executable, "-m", "evalrun", "suite", "--no-gate", "--json", "-"]
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"evalrun exited {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)["results"]


def all_pass(verdicts: Verdicts, tries: int) -> float:
    by_case = defaultdict(list)
    for (case, _), passed in verdicts.items():
        by_case[case].append(passed)
    chances = [math.comb(sum(repeats), tries) / math.comb(len(repeats), tries) for repeats in by_case.values()]
    return sum(chances) / len(chances)


def main(project: Path) -> None:
    rewarded = {(line["id"], line["repeat"]): line["reward"] == 1 for line in lines_of(project / "rewards.jsonl")}
    passed = {(trial["case"], trial["repeat"]): trial["status"] == "passed" for trial in run_a_copy(project)}
    lenient = sum(passed[run] and not rewarded[run] for run in rewarded)
    strict = sum(rewarded[run] and not passed[run] for run in rewarded)
    print(f"{len(rewarded) - lenient - strict} of {len(rewarded)} agree")
    print(f"{lenient} pass with no reward, and {strict} fail with one")
    for tries in range(1, 2 + max(repeat for _, repeat in rewarded)):
        ours, theirs = all_pass(passed, tries), all_pass(rewarded, tries)
        print(f"pass^{tries}: {ours:.3f} by the checks, {theirs:.3f} by the rewards")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
