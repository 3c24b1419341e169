"""Runs the same jobs through evalrun and its peers, and prints a table. docs/performance.md gives the method."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from runners import HERE, QUIET, RUNNERS, Job

JOBS = {
    "small": (Job(4, 4, 0), list(RUNNERS)),
    "medium": (Job(2000, 64, 50), list(RUNNERS)),
    "large": (Job(20_000, 256, 50), ["evalrun", "pydantic-evals"]),
}
REPLY_JOBS = [Job(5000, 64, 0, 100), Job(1000, 64, 0, 100_000), Job(5000, 64, 0, 100_000)]
REPORTS = [word for name in ("json", "junit", "markdown", "csv", "html") for word in (f"--{name}", f"report.{name}")]


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


@contextmanager
def chat_server(job: Job) -> Iterator[str]:
    command = [sys.executable, HERE / "server.py", str(job.delay_ms), str(job.reply_bytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def measure(runner: str, job: Job, url: str, extra: list[str]) -> Figures:
    """One whole process in a new folder. It must pass every case, with one request each."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        command = RUNNERS[runner](job, f"{url}/v1", Path(folder)) + extra
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=os.environ | QUIET, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/count") as reply:
            requests = json.load(reply)
        if status or requests != job.cases:
            output.seek(0)
            raise RuntimeError(f"wait status {status} after {requests} requests: {output.read()[-1500:].decode()}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Figures(seconds, usage.ru_utime + usage.ru_stime, kilobytes / 1024)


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
    return {runner: Figures(*map(statistics.median, zip(*runs, strict=True))) for runner, runs in taken.items()}


def print_rows(title: str, job: Job, figures: dict[str, Figures]) -> None:
    own = figures["evalrun"]
    for runner, (seconds, cpu_seconds, megabytes) in figures.items():
        if runner != "evalrun":
            ratio = (
                f"evalrun takes {own.seconds / seconds:.2f} × the time, {own.megabytes / megabytes:.2f} × the memory"
            )
        else:
            ratio = f"{seconds / job.limit_s:.2f} × the limit of {job.limit_s:.2f} s" if job.limit_s else ""
        print(f"| {title} | {runner} | {seconds:.2f} | {cpu_seconds:.2f} | {megabytes:.0f} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "replies"], default=[*JOBS, "replies"])
    parser.add_argument("--peers", nargs="*", choices=list(RUNNERS)[1:], default=list(RUNNERS)[1:])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    compileall.compile_dir(HERE.parent / "evalrun", quiet=1)

    print("| Job | Runner | Seconds | CPU seconds | Peak MB | |\n|---|---|--:|--:|--:|---|")
    for job, runners in (JOBS[name] for name in arguments.jobs if name in JOBS):
        chosen = [runner for runner in runners if runner in ("evalrun", *arguments.peers)]
        title = f"{job.cases:,} cases, {job.concurrency} at once, {job.delay_ms} ms"
        print_rows(title, job, medians(job, chosen, arguments.rounds, []))
    for job in REPLY_JOBS if "replies" in arguments.jobs else ():
        print_rows(
            f"{job.cases:,} replies of {job.reply_bytes:,} bytes, all reports",
            job,
            medians(job, ["evalrun"], 1, REPORTS),
        )


if __name__ == "__main__":
    main()
