"""A summary for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from evalrun.records.run import Results
from evalrun.report.format import ReportFormat
from evalrun.report.summary import Block, Bullets, Folded, Heading, run_blocks
from evalrun.report.tables import TextTable
from evalrun.report.wording import visible

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "://": ":&#8203;//"}
_SPECIAL = re.compile(r"[&<>@\\`*\[\]|~$#!]|://|(?<![^\W_])_|_(?![^\W_])")


class MarkdownReport(ReportFormat):
    """A summary for a pull request."""

    name = "markdown"

    def write(self, results: Results, stream: TextIO) -> None:
        run = results.run
        paragraphs = [f"## evalrun: {_text(run.verdict.headline if run.verdict else 'UNFINISHED')}"]
        if run.verdict:
            paragraphs.append(f"Verdict: {_text(run.verdict.reason)}")
        paragraphs += _paragraphs(run_blocks(results))
        revision = f" at {_text(run.git_revision[:10])}" if run.git_revision else ""
        name = f" ({_text(run.name)})" if run.name else ""
        paragraphs.append(f"<sub>Run {_text(run.run_id)}{name}{revision}. Ranges are 95% intervals.</sub>")
        stream.write("\n\n".join(filter(None, paragraphs)) + "\n")


def _paragraphs(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading(text):
                yield f"### {_text(text)}"
            case Bullets(lines):
                yield "\n".join(f"- {_text(line)}" for line in lines)
            case Folded(title, inside):
                yield f"<details><summary>{_text(title)}</summary>"
                yield from _paragraphs(inside)
                yield "</details>"
            case TextTable():
                yield _text(block.title)
                yield "\n".join(
                    [_row(block.columns), "|" + "---|" * len(block.columns), *map(_row, block.plain_rows())]
                )
                yield from map(_text, block.notes)
            case str():
                yield _text(block)


def _row(texts: Iterable[str]) -> str:
    return "| " + " | ".join(map(_text, texts)) + " |"


def _text(text: str) -> str:
    """Users' text, on one line, that can become no markup, link or mention."""
    line = " ".join(visible(text).split())
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), line)
