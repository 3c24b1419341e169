"""Puts the page together: policy, styles, summary, data and script."""

import base64
import hashlib
from importlib.resources import files
from typing import TextIO

from evalrun.base.errors import listing
from evalrun.records.run import Results
from evalrun.report.format import ReportFormat
from evalrun.report.html.data import DataWriter
from evalrun.report.html.markup import tag
from evalrun.report.html.summary import headline, summary
from evalrun.report.html.view import SuiteView

_STYLES = ("base.css", "summary.css", "charts.css", "cases.css")
# They become one module, so each may use what those before it declare.
_SCRIPTS = ("dom.js", "data.js", "terms.js", "values.js", "trial.js", "filters.js", "grid.js", "main.js")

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


class HtmlReport(ReportFormat):
    """One self-contained page, from the verdict down to each trial."""

    name = "html"

    def write(self, results: Results, stream: TextIO) -> None:
        run = results.run
        views = [SuiteView(results, suite, number) for number, suite in enumerate(run.suites)]
        style, script = _joined(_STYLES), _joined(_SCRIPTS)
        title = tag("title", f"{headline(run)} · {listing((suite.id for suite in run.suites), 3)} · evalrun")
        stream.write(_HEAD.format(style_hash=_hash(style), script_hash=_hash(script), title=title, style=style))
        stream.write(summary(run, views) + "\n")
        data = DataWriter(views, stream)
        for view in views:
            if view.columns:
                data.write(view)
        stream.write(f'<script type="module">{script}</script>\n</body>\n</html>\n')


def _joined(names: tuple[str, ...]) -> str:
    assets = files("evalrun.report.html") / "assets"
    return "\n".join((assets / name).read_text(encoding="utf-8") for name in names)


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
