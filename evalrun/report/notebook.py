"""A result as a notebook shows it: plain tables, which take the notebook's own style."""

from collections.abc import Iterable, Sequence
from html import escape

from evalrun.records.comparison import Comparison
from evalrun.records.run import Results, Verdict
from evalrun.report.summary import Block, Bullets, Folded, Heading, comparison_blocks, run_blocks
from evalrun.report.tables import TextTable
from evalrun.report.wording import visible


def run_html(results: Results, notes: Sequence[str]) -> str:
    verdict = _verdict(results.run.verdict) if results.run.verdict else ""
    return verdict + _draw([*run_blocks(results), Bullets(notes)])


def comparison_html(verdict: Verdict, comparison: Comparison) -> str:
    return _verdict(verdict) + _draw(comparison_blocks(comparison))


def _verdict(verdict: Verdict) -> str:
    return f"<p>{_element('b', verdict.headline)}: {_text(verdict.reason)}</p>"


def _draw(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        match block:
            case Heading(text):
                parts.append(_element("h4", text))
            case Bullets(lines):
                parts.append(f"<ul>{_elements('li', lines)}</ul>")
            case Folded(title, inside):
                parts.append(f"<details>{_element('summary', title)}{_draw(inside)}</details>")
            case TextTable():
                parts.append(_table(block))
            case str():
                parts.append(_element("p", block))
    return "".join(parts)


def _table(table: TextTable) -> str:
    caption = _element("caption", table.title) if table.title else ""
    head = f"<thead><tr>{_elements('th', table.columns)}</tr></thead>"
    body = "".join(f"<tr>{_elements('td', row)}</tr>" for row in table.plain_rows())
    return f"<table>{caption}{head}<tbody>{body}</tbody></table>{_elements('p', table.notes)}"


def _elements(name: str, texts: Iterable[str]) -> str:
    return "".join(_element(name, text) for text in texts)


def _element(name: str, text: str) -> str:
    return f"<{name}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    # A notebook would set what stands between two dollar signs as mathematics.
    return escape(visible(text)).replace("$", "<span>$</span>")
