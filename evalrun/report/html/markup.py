"""Builds HTML in which every plain string is text, and the frame of a page that can load nothing."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import TypeAlias

from evalrun.report.wording import visible

Content: TypeAlias = "str | Iterable[Content] | None"
Attribute = str | float | bool | None
_SIGNS = {"good": "✓", "bad": "✗", "warn": "!", "quiet": "–"}
_STYLES = ("base.css", "summary.css", "tables.css", "charts.css", "cases.css", "trial.css")
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{style_hash}'; \
script-src '{script_hash}'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
{title}
<style>{style}</style>
</head>
<body>
"""
CLOSING = "</body>\n</html>\n"


class Markup(str):
    """HTML that is safe to write as it is."""


def render(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(visible(content)))
    return Markup("".join(map(render, content or ())))


def tag(selector: str, /, *children: Content, **attributes: Attribute) -> Markup:
    """`tag("p.note", text, aria_label=name)`. An attribute that is None or False is left out."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None} | attributes
    written = "".join(_attribute(key, value) for key, value in attributes.items())
    return Markup(f"<{name}{written}>{render(children)}</{name}>")


def styled(selector: str, **classes: bool) -> str:
    """The selector, with those of the classes that are true."""
    return ".".join([selector, *(name for name, applies in classes.items() if applies)])


def _attribute(key: str, value: Attribute) -> str:
    if value is None or value is False:
        return ""
    name = key.replace("_", "-")
    if value is True:
        return f" {name}"
    text = f"{value:.1f}" if isinstance(value, float) else str(value)
    return f' {name}="{render(text)}"'


def sign(tone: str) -> Markup:
    return tag("span.sign", _SIGNS[tone], aria_hidden="true")


def badge(tone: str, text: str) -> Markup:
    return tag(f"span.badge.{tone}", sign(tone), text)


def remark(tone: str, *content: Content) -> Markup:
    return tag(f"p.remark.{tone}", sign(tone), tag("span", content))


def row(heading: Content, *values: Content) -> Markup:
    return tag("tr", tag("th", heading, scope="row"), (tag("td", value) for value in values))


def table(label: str, columns: Iterable[Content], rows: Content, style: str = "plain") -> Markup:
    """It scrolls sideways on a narrow screen, so the keyboard must be able to reach it."""
    head = tag("thead", tag("tr", (tag("th", column, scope="col") for column in columns)))
    whole = tag(f"table.{style}", head, tag("tbody", rows))
    return tag("div.scroll", whole, role="region", aria_label=label, tabindex=0)


def long_table(
    label: str, columns: Sequence[Content], rows: Sequence[Content], shown: int, style: str = "plain"
) -> Content:
    """The first rows, and the others in a second table that is folded away."""
    if len(rows) <= shown + 1:
        return table(label, columns, rows, style)
    others = table(f"{label}, continued", columns, rows[shown:], style)
    return table(label, columns, rows[:shown], style), disclosure(f"{len(rows) - shown:,} more", others)


def long_list(items: Sequence[Content], shown: int) -> Content:
    if len(items) <= shown:
        return items
    return items[:shown], disclosure(f"{len(items) - shown:,} more", items[shown:])


def panel(title: str, *content: Content, wide: bool = False) -> Markup:
    return tag(styled("div.card.panel", wide=wide), tag("h4", title), content)


def disclosure(title: Content, *content: Content, is_open: bool = False) -> Markup:
    return tag("details", tag("summary", title), content, open=is_open)


def opening(title: str, script: str = "") -> str:
    style = joined_assets(_STYLES)
    script_hash = _hash(script) if script else "none"
    return _HEAD.format(style_hash=_hash(style), script_hash=script_hash, title=tag("title", title), style=style)


def joined_assets(names: Sequence[str]) -> str:
    assets = files("evalrun.report.html") / "assets"
    return "\n".join((assets / name).read_text(encoding="utf-8") for name in names)


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
