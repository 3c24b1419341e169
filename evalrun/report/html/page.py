"""Puts the page together: summary, data and script."""

from typing import TextIO

from evalrun.base.errors import listing
from evalrun.records.run import Results
from evalrun.report.format import ReportFormat
from evalrun.report.html.data import DataWriter
from evalrun.report.html.document import CLOSING, joined_assets, opening
from evalrun.report.html.summary import summary
from evalrun.report.html.verdict import headline
from evalrun.report.html.view import SuiteView

# They become one module, so each may use what those before it declare.
_SCRIPTS = (
    "dom.js",
    "data.js",
    "values.js",
    "evidence.js",
    "trial.js",
    "filters.js",
    "grid.js",
    "address.js",
    "main.js",
)


class HtmlReport(ReportFormat):
    """One self-contained page, from the verdict down to each trial."""

    name = "html"

    def write(self, results: Results, stream: TextIO) -> None:
        run = results.run
        views = [SuiteView(results, suite, number) for number, suite in enumerate(run.suites)]
        script = joined_assets(_SCRIPTS)
        subject = run.name or listing((suite.id for suite in run.suites), 3)
        stream.write(opening(f"{headline(run)} · {subject} · evalrun", script))
        stream.write(summary(run, views) + "\n")
        data = DataWriter(views, stream)
        for view in views:
            if view.columns:
                data.write(view)
        stream.write(f'<script type="module">{script}</script>\n{CLOSING}')
