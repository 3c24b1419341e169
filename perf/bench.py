"""Runs the same jobs through evalrun and its peers, and prints a table. docs/figures.md gives the method."""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runners import HERE, QUIET, RUNNERS, Job
from workloads import EVALRUN, RAG_METRICS, write_python_trials, write_rag_outputs, write_real_answers

JOBS = {
    "small": (Job(4, 4, 0), list(RUNNERS)),
    "medium": (Job(2000, 64, 50), list(RUNNERS)),
    "large": (Job(20_000, 256, 50), ["evalrun", "bare", "pydantic-evals"]),
}
REPLY_JOBS = [Job(5000, 64, 0, 100), Job(1000, 64, 0, 100_000), Job(5000, 64, 0, 100_000)]
REPORTS = [word for name in ("json", "junit", "markdown", "csv", "html") for word in (f"--{name}", f"report.{name}")]


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class LocalJob(NamedTuple):
    title: str
    write: Callable[[Path], None]
    commands: dict[str, list[str]]


@contextmanager
def chat_server(job: Job) -> Iterator[str]:
    command = [sys.executable, HERE / "server.py", str(job.delay_ms), str(job.reply_bytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def timed(command: list[str], folder: str | Path, environment: dict[str, str]) -> Figures:
    """One whole process, which must exit 0. Its children's CPU time counts, and the largest process's memory."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment | QUIET, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            output.seek(0)
            raise RuntimeError(f"wait status {status}: {output.read()[-1500:].decode(errors='replace')}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Figures(seconds, usage.ru_utime + usage.ru_stime, kilobytes / 1024)


def measure(runner: str, job: Job, url: str, extra: list[str]) -> Figures:
    """In a new folder. It must pass every case, with one request each."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            figures = timed(RUNNERS[runner](job, f"{url}/v1", Path(folder)) + extra, folder, dict(os.environ))
        finally:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/count") as reply:
                requests = json.load(reply)
    if requests != job.cases:
        raise RuntimeError(f"{requests} requests for {job.cases} cases")
    return figures


def median(runs: list[Figures]) -> Figures:
    return Figures(*map(statistics.median, zip(*runs, strict=True)))


def take_turns(write: Callable[[Path], None], commands: dict[str, list[str]], rounds: int) -> dict[str, Figures]:
    """Runs each command on one project, with an empty store each time."""
    taken: dict[str, list[Figures]] = {runner: [] for runner in commands}
    # PYTHONPATH would make another evalrun run this one's code.
    for_others = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, Path(folder)).result()
        for _ in range(rounds):
            for runner, command in commands.items():
                shutil.rmtree(Path(folder, ".evalrun"), ignore_errors=True)
                taken[runner].append(timed(command, folder, dict(os.environ) if runner == "evalrun" else for_others))
    return {runner: median(runs) for runner, runs in taken.items()}


def local_jobs(other_evalrun: str | None, graded: Path | None) -> dict[str, LocalJob]:
    suite = [*EVALRUN, "suite"]
    other = {"the other evalrun": [other_evalrun, "suite"]} if other_evalrun else {}
    # A gate fails on a metric with no value, so exit 0 shows that each was measured.
    gates = [word for name in RAG_METRICS for word in ("--min", f"{name}=0.001")]
    jobs = {
        "cpu": LocalJob(
            "1,000 CPU-bound trials of 20 ms, --scheduler local",
            partial(write_python_trials, trials=1000, milliseconds=20),
            {"evalrun": [*suite, "--scheduler", "local"], "multiprocessing.Pool": [sys.executable, "pool.py"]},
        ),
        "trivial": LocalJob(
            "2,000 trivial Python trials", partial(write_python_trials, trials=2000), {"evalrun": suite, **other}
        ),
        "rag": LocalJob(
            "20,000 recorded RAG outputs", partial(write_rag_outputs, count=20_000), {"evalrun": [*suite, *gates]}
        ),
    }
    if graded:
        commands = {runner: [*command, "--no-gate"] for runner, command in {"evalrun": suite, **other}.items()}
        write = partial(write_real_answers, count=6000, graded=graded)
        jobs["answers"] = LocalJob("6,000 real RAG answers", write, commands)
    return jobs


def medians(job: Job, runners: list[str], rounds: int, extra: list[str]) -> dict[str, Figures]:
    """The runners take turns, so that a slow spell of the machine falls on all alike."""
    taken: dict[str, list[Figures]] = {runner: [] for runner in runners}
    with chat_server(job) as url:
        for _ in range(rounds):
            for runner in list(taken):
                try:
                    taken[runner].append(measure(runner, job, url, extra))
                except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
                    if runner == "evalrun":
                        raise
                    print(f"{runner} was not measured: {error}", file=sys.stderr)
                    del taken[runner]
    return {runner: median(runs) for runner, runs in taken.items()}


def print_rows(title: str, figures: dict[str, Figures], limit_s: float = 0) -> None:
    own = figures["evalrun"]
    for runner, (seconds, cpu_seconds, megabytes) in figures.items():
        if runner != "evalrun":
            ratio = (
                f"evalrun takes {own.seconds / seconds:.2f} × the time, {own.megabytes / megabytes:.2f} × the memory"
            )
        else:
            ratio = f"{seconds / limit_s:.2f} × the limit of {limit_s:.2f} s" if limit_s else ""
        print(f"| {title} | {runner} | {seconds:.2f} | {cpu_seconds:.2f} | {megabytes:.0f} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*JOBS, "replies", *local_jobs(None, Path())]
    parser.add_argument("--jobs", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--other-evalrun", type=os.path.abspath, help="another evalrun program, to time on the same projects"
    )
    parser.add_argument("--graded", type=Path, help="a folder with ragtruth-qa.jsonl and support.jsonl, for answers")
    parser.add_argument("--peers", nargs="*", choices=list(RUNNERS)[1:], default=list(RUNNERS)[1:])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    compileall.compile_dir(HERE.parent / "evalrun", quiet=1)

    print("| Job | Runner | Seconds | CPU seconds | Peak MB | |\n|---|---|--:|--:|--:|---|")
    for job, runners in (JOBS[name] for name in arguments.jobs if name in JOBS):
        chosen = [runner for runner in runners if runner in ("evalrun", *arguments.peers)]
        title = f"{job.cases:,} cases, {job.concurrency} at once, {job.delay_ms} ms"
        print_rows(title, medians(job, chosen, arguments.rounds, []), job.limit_s)
    for job in REPLY_JOBS if "replies" in arguments.jobs else ():
        print_rows(
            f"{job.cases:,} replies of {job.reply_bytes:,} bytes, all reports",
            medians(job, ["evalrun"], 1, REPORTS),
        )
    for name, (title, write, commands) in local_jobs(arguments.other_evalrun, arguments.graded).items():
        if name in arguments.jobs:
            print_rows(title, take_turns(write, commands, arguments.rounds))


if __name__ == "__main__":
    main()
