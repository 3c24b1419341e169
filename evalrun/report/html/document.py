"""What every page begins with: its styles, and a policy that lets it load nothing and run only its own script."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

from evalrun.report.html.markup import tag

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


def opening(title: str, script: str = "") -> str:
    style = joined_assets(_STYLES)
    script_hash = _hash(script) if script else "none"
    return _HEAD.format(style_hash=_hash(style), script_hash=script_hash, title=tag("title", title), style=style)


def joined_assets(names: Sequence[str]) -> str:
    assets = files("evalrun.report.html") / "assets"
    return "\n".join((assets / name).read_text(encoding="utf-8") for name in names)


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
