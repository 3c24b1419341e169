"""Sets the same job up for evalrun and for each peer. Peers live in environments of their own."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE / ".peers"
TERM = "Marta"

QUIET = {
    # A dead proxy for all but loopback, in case a peer calls home regardless.
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "http://127.0.0.1:9"),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_CONFIG_DIR": ".promptfoo",
    "LOGFIRE_IGNORE_NO_CONFIG": "1",
}


@dataclass(frozen=True)
class Job:
    cases: int
    concurrency: int
    delay_ms: int
    reply_bytes: int = 0

    @property
    def questions(self) -> list[tuple[str, str]]:
        return [(f"q{number}", f"Who keeps light number {number}?") for number in range(self.cases)]

    @property
    def limit_s(self) -> float:
        """What a runner that took no time at all would need."""
        return -(-self.cases // self.concurrency) * self.delay_ms / 1000


Runner = Callable[[Job, str, Path], list[str]]
"""Writes the job's files into a folder, and returns the command. It must exit 0 only if every case passed."""


def write_lines(path: Path, records: list[dict]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def evalrun(job: Job, url: str, folder: Path) -> list[str]:
    cases = [{"id": name, "input": text, "expected": {"answerMustMention": [TERM]}} for name, text in job.questions]
    write_lines(folder / "suites/bench/questions.jsonl", cases)
    write_lines(folder / "suites/bench/eval.json", [{"questionsFile": "questions.jsonl", "target": "chat"}])
    target = {
        "type": "http",
        "url": f"{url}/chat/completions",
        "body": {"model": "bench", "messages": [{"role": "user", "content": "{{input}}"}]},
        "answer": "choices[0].message.content",
    }
    write_lines(folder / "evalrun.yaml", [{"targets": {"chat": target}}])
    return [sys.executable, "-m", "evalrun", "suite", "--concurrency", str(job.concurrency)]


def _python_peer(name: str, script: str, *packages: str) -> Runner:
    def prepare(job: Job, url: str, folder: Path) -> list[str]:
        python = PEERS / name / "bin/python"
        if not (ready := PEERS / name / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", PEERS / name], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", "--compile", *packages], check=True)
            ready.touch()
        return _script_command(python, script, job, url, folder)

    return prepare


def bare_client(job: Job, url: str, folder: Path) -> list[str]:
    """On evalrun's own aiohttp and uvloop."""
    return _script_command(Path(sys.executable), "bare_client.py", job, url, folder)


def _script_command(python: Path, script: str, job: Job, url: str, folder: Path) -> list[str]:
    write_lines(folder / "cases.jsonl", [{"id": name, "input": text, "term": TERM} for name, text in job.questions])
    return [str(python), str(HERE / "peers" / script), url, "cases.jsonl", str(job.concurrency)]


def promptfoo(job: Job, url: str, folder: Path) -> list[str]:
    home = PEERS / "promptfoo"
    if not (program := home / "node_modules/.bin/promptfoo").exists():
        if not shutil.which("npm"):
            raise FileNotFoundError("it needs npm")
        # Its own Node.js, since promptfoo refuses older ones.
        subprocess.run(["npm", "install", "--silent", "--prefix", home, "node@22", "promptfoo"], check=True)
    config = {
        "prompts": ["{{question}}"],
        "providers": [{"id": "openai:chat:bench", "config": {"apiBaseUrl": url, "apiKey": "unused"}}],
        "tests": [
            {"vars": {"question": text}, "assert": [{"type": "contains", "value": TERM}]} for _, text in job.questions
        ],
    }
    write_lines(folder / "promptfooconfig.json", [config])
    flags = ["--no-cache", "--no-table", "--no-progress-bar", "--max-concurrency", str(job.concurrency)]
    return [str(home / "node_modules/.bin/node"), str(program), "eval", *flags]


RUNNERS: dict[str, Runner] = {
    "evalrun": evalrun,
    "bare": bare_client,
    "pydantic-evals": _python_peer("pydantic-evals", "with_pydantic_evals.py", "pydantic-evals", "httpx-aiohttp"),
    "promptfoo": promptfoo,
    "inspect": _python_peer("inspect", "with_inspect.py", "inspect-ai", "openai"),
}
