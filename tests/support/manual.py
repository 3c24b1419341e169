"""Follows a page of the manual as its reader would."""

import re
import shlex

from tests.support.project import REPOSITORY

_BLOCK = re.compile(r"(?:`(?P<file>[\w./-]+)`:\n\n)?```(?P<language>\w*)\n(?P<body>.*?)```", re.DOTALL)
_SERVICE_URL = "http://127.0.0.1:8000"


def read_page(name, service=None):
    """With the address of `service` in place of the reader's own."""
    text = (REPOSITORY / name).read_text(encoding="utf-8")
    return text.replace(_SERVICE_URL, service.url) if service else text


def code_blocks(text):
    """Each has a `language`, a `body`, and the `file` to save it in, if the line above names one."""
    return list(_BLOCK.finditer(text))


def commands(project, text):
    """The words of each shell command. The files that the page shows before it are saved first."""
    for block in code_blocks(text):
        if block["file"]:
            project.write(block["file"], block["body"])
        elif block["language"] == "sh":
            yield from (shlex.split(line, comments=True) for line in block["body"].splitlines())
