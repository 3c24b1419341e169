"""Puts the page together: a summary that needs no script, then the data and the script of the grid."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.run import Results, Run
from evalrun.report import wording
from evalrun.report.format import ReportFormat
from evalrun.report.html.analysis import analysis_panels, choice_panels, recommendation
from evalrun.report.html.audit import audit_card
from evalrun.report.html.cells import cells_card, scorecards, slices_card, steps_cards
from evalrun.report.html.data import DataWriter
from evalrun.report.html.markup import CLOSING, Content, Markup, joined_assets, opening, tag
from evalrun.report.html.verdict import comparison_section, headline, verdict
from evalrun.report.html.view import SuiteView

# They become one module, so each may use what those before it declare.
_SCRIPTS = (
    "dom.js",
    "values.js",
    "search.js",
    "data.js",
    "steps.js",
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
        stream.write(_summary(run, views) + "\n")
        data = DataWriter(views, stream)
        for view in views:
            if view.columns:
                data.write(view)
        stream.write(f'<script type="module">{script}</script>\n{CLOSING}')


def _summary(run: Run, views: Sequence[SuiteView]) -> Markup:
    links = [tag("a", view.suite.id, href=f"#{view.anchor}") for view in views]
    return tag(
        "main",
        _masthead(run),
        verdict(run, views),
        tag("nav.suites", links, aria_label="Suites") if len(links) > 1 else None,
        comparison_section(run.comparison, views) if run.comparison else None,
        map(_suite, views),
        tag("footer", f"evalrun {run.evalrun_version}. Intervals are 95%, over cases: repeats are not new cases."),
    )


def _masthead(run: Run) -> Markup:
    facts = [f"run {run.run_id}", run.started_at]
    if run.git_revision:
        changes = " with uncommitted changes" if run.git_changes else ""
        facts.append(f"revision {run.git_revision[:10]}{changes}")
    if run.resumed_from:
        facts.append(f"resumed from {run.resumed_from}")
    name = run.name and tag("span.run-name", run.name, dir="auto")
    return tag("header.masthead", tag("b", "evalrun"), name, tag("span.muted", " · ".join(facts)))


def _suite(view: SuiteView) -> Markup:
    suite = view.suite
    parts: dict[str, Content] = {
        "Choosing": _panels(choice_panels(view)),
        "Audit": audit_card(view, view.results.run.audit),
        "Cases": _grid_place(view) if view.columns else None,
        "Slices": slices_card(view),
        "Analysis": _panels(analysis_panels(view)),
        "Steps": list(steps_cards(view)),
        "Scorecards": list(scorecards(view)),
    }
    if not (suite.race or any(effect.significant for effect in suite.effects)):
        # With nothing found, it should not stand between the reader and the cases.
        parts["Choosing"] = parts.pop("Choosing")
    anchors = {name: f"{view.anchor}-{name.lower()}" for name, content in parts.items() if content}
    title = tag("h2", suite.id, " ", tag("span.title", suite.title, dir="auto"))
    about = f"{wording.describe_suite(view.results, suite)} · bands and ranges are 95% intervals"
    links = (tag("a", name, href=f"#{anchor}") for name, anchor in anchors.items())
    findings = tag("ul", (tag("li", finding) for finding in suite.findings)) if suite.findings else None
    overview = [cells_card(view), tag("div.findings", recommendation(view), findings)]
    if view.is_sweep:
        # The answer must not stand under a long table.
        overview.reverse()
    return tag(
        "section.suite",
        tag("header", tag("div", title, tag("p.muted", about)), tag("nav", links, aria_label=f"Parts of {suite.id}")),
        overview,
        (tag("section", tag("h3", name), parts[name], id=anchor) for name, anchor in anchors.items()),
        id=view.anchor,
    )


def _panels(panels: Iterable[Markup]) -> Markup | None:
    drawn = list(panels)
    return tag("div.panels", drawn) if drawn else None


def _grid_place(view: SuiteView) -> Markup:
    command = tag("code", f"evalrun show {view.results.run.run_id} --case ID")
    needs = f"The grid of {plural(len(view.cases), 'case')} needs JavaScript. Without it, use "
    return tag("div.card.cases", tag("noscript", tag("p.asides", needs, command, ".")), data_suite=view.number)
