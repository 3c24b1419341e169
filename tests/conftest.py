import os
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points

import pytest
from hypothesis import settings

from evalrun.base import secrets
from evalrun.engine.options import usable_cores
from evalrun.runtime import offload
from tests.support.project import Project
from tests.support.server import Server

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis would parse our whole source for constants to try. That takes seconds, and any edit would change the seeds.
# It has no setting for this. Should the private name go, the tests still run, only more slowly.
with suppress(ImportError):
    from hypothesis.internal.conjecture import providers

    providers.is_local_module_file = lambda path: False

_OUTSIDE_INFLUENCES = ("EVALRUN_", "OPENAI_", "ANTHROPIC_", "GITHUB_STEP", "FORCE_COLOR", "TTY_")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")

# A shell's background job ignores Ctrl-C, and the processes that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@cache
def _entry_points(search_path, group):
    """Scanning the installed packages is a fifth of a small run."""
    return entry_points(group=group)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a browser, a server or a time limit."""
    return min(usable_cores() + 1, 8)


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    """An empty working folder in which to run evalrun, cut off from the developer's own settings."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_INFLUENCES) or name.upper() in _PROXIES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("evalrun.catalog.entry_points", lambda group: _entry_points(tuple(sys.path), group))
    project = Project(tmp_path, capfd)
    yield project
    project.stop_processes()
    secrets.forget_all()
    offload._abandoned.clear()


@pytest.fixture
def serve(monkeypatch):
    """Starts loopback HTTP servers: serve(handler) with handler(request) -> Reply, JSON value or text."""
    monkeypatch.setattr("evalrun.transport.endpoint._FIRST_BACKOFF_S", 0.001)
    servers = []

    def start(handler, **options):
        servers.append(Server(handler, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
