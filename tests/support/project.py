"""A user's folder, and evalrun run in it: in this process for speed, or as a real process."""

import importlib
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from evalrun.cli.main import run

REPOSITORY = Path(__file__).parents[2]
# Thousands, which need no second look after each run.
_INSTALLED_MODULES = set()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def text(self):
        """Both streams, with line wrapping undone."""
        return " ".join(f"{self.out} {self.err}".split())

    @property
    def json(self):
        assert self.out.startswith("{"), self.err
        return json.loads(self.out)

    @property
    def results(self):
        return self.json["results"]

    @property
    def statuses(self):
        return [result["status"] for result in self.results]

    def cell(self, label=None):
        return next(cell for cell in self.json["cells"] if label in (None, cell["label"]))

    def metric(self, name, label=None):
        return self.cell(label)["metrics"][name]["value"]


class Project:
    def __init__(self, root, capfd):
        self.root = root
        self._capfd = capfd
        self._processes = []

    def write(self, name, content):
        """Bytes and text as they are; a list as JSON Lines in a .jsonl file; anything else as JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list) and name.endswith(".jsonl"):
            content = "".join(json.dumps(line) + "\n" for line in content)
        elif not isinstance(content, str | bytes):
            content = json.dumps(content)
        elif isinstance(content, str) and content.startswith("\n"):
            content = textwrap.dedent(content[1:])
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def suite(self, questions, name="s", story="Marta keeps the north light. The ferry leaves at seven.", **keys):
        self.write(f"suites/{name}/eval.json", {"questions": questions, **keys})
        if story is not None:
            self.write(f"suites/{name}/story.nl", story)

    def target(self, settings=None, **spec):
        """Makes `spec` the default target."""
        self.write("evalrun.yaml", {"targets": {"t": spec}, "defaultTarget": "t", **(settings or {})})

    def recorded(self, lines, settings=None):
        self.write("outputs.jsonl", lines)
        self.target(settings, type="recorded", file="outputs.jsonl")

    def python(self, source, settings=None):
        """The target is `answer` in this source."""
        self.write("app.py", source)
        self.target(settings, type="python", call="app:answer")

    def run(self, *arguments):
        self._capfd.readouterr()
        importlib.invalidate_caches()
        standard_output = os.dup(1)
        try:
            code = run([str(argument) for argument in arguments])
        finally:
            os.dup2(standard_output, 1)
            os.close(standard_output)
            self._forget_own_modules()
        return self._checked(Outcome(code, *self._capfd.readouterr()))

    def _forget_own_modules(self):
        for name in sys.modules.keys() - _INSTALLED_MODULES:
            file = str(vars(sys.modules[name]).get("__file__"))
            if file.startswith(str(self.root)):
                del sys.modules[name]
            elif file.startswith((sys.prefix, sys.base_prefix, str(REPOSITORY))) or "site-packages" in file:
                _INSTALLED_MODULES.add(name)

    def results(self, *arguments):
        """Runs `evalrun suite` with the results on standard output."""
        return self.run("suite", "--json", "-", *arguments)

    def start(self, *arguments, module="evalrun", env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.root} | options
        command = [sys.executable, "-m", module, *map(str, arguments)]
        self._processes.append(subprocess.Popen(command, encoding="utf-8", env=os.environ | (env or {}), **options))
        return self._processes[-1]

    def finish(self, process):
        out, err = process.communicate(timeout=90)
        return self._checked(Outcome(process.returncode, out or "", err or ""))

    def spawn(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def stored_trials(self):
        """How many the store holds, while a run may still be writing it."""
        address = f"file:{self.root}/.evalrun/evalrun.db?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as store:
            return store.execute("SELECT count(*) FROM trials").fetchone()[0]
        return 0

    def stop_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()

    @staticmethod
    def _checked(outcome):
        assert "Traceback (most recent" not in outcome.err, outcome.err
        return outcome


def question(case_id="q1", text="Who keeps the north light?", **expected):
    return {"id": case_id, "input": text, "expected": expected or {"answerMustMention": ["Marta"]}}


def questions(count, **expected):
    return [question(f"q{number}", f"Question {number}?", **expected) for number in range(count)]


def answers(*texts, **fields):
    """Recorded lines for `questions`. None leaves that case without a line, which makes it an error."""
    return [{"id": f"q{number}", "answer": text, **fields} for number, text in enumerate(texts) if text is not None]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
