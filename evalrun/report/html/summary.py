"""All of the page that can be read without a script."""

from collections.abc import Iterator, Sequence

from evalrun.base.errors import Exit
from evalrun.base.text import plural
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.records.run import Run
from evalrun.report import wording
from evalrun.report.html.analysis import analysis_panels, scorecards
from evalrun.report.html.cells import cells_card
from evalrun.report.html.markup import Content, Markup, badge, remark, row, sign, table, tag
from evalrun.report.html.view import SuiteView

_COMPARISON_TONES = {"better": "good", "worse": "bad", "inconclusive": "warn", "same": "quiet"}


def headline(run: Run) -> str:
    return run.verdict.headline if run.verdict else "UNFINISHED"


def summary(run: Run, views: Sequence[SuiteView]) -> Markup:
    links = [tag("a", view.suite.id, href=f"#{view.anchor}") for view in views]
    return tag(
        "main",
        _masthead(run),
        _verdict(run),
        tag("nav.suites", links, aria_label="Suites") if len(links) > 1 else None,
        _comparison(run.comparison, views) if run.comparison else None,
        map(_suite, views),
        tag("footer", f"evalrun {run.evalrun_version}. Intervals are 95%, over cases: repeats are not new cases."),
    )


def _masthead(run: Run) -> Markup:
    facts = [f"run {run.run_id}", run.started_at]
    facts += [f"revision {run.git_revision[:10]}"] if run.git_revision else []
    facts += [f"resumed from {run.resumed_from}"] if run.resumed_from else []
    return tag("header.masthead", tag("b", "evalrun"), tag("span.muted", " · ".join(facts)))


def _verdict(run: Run) -> Markup:
    if run.exit_code == Exit.GOOD:
        tone = "quiet" if run.no_gate or run.shard else "good"
    else:
        tone = "bad" if run.exit_code == Exit.NOT_GOOD_ENOUGH else "warn"
    reason = run.verdict.reason if run.verdict else "it has no verdict yet"
    faults = [gate.message for gate in run.verdict.gates if gate.message != reason] if run.verdict else []
    return tag(
        f"section.verdict.{tone}",
        tag("h1", sign(tone), headline(run)),
        tag("div", tag("p", reason), (remark("warn", fault) for fault in faults)),
        None if run.exit_code is None else tag("span.muted.unbroken", f"exit {run.exit_code}"),
    )


def _comparison(comparison: Comparison, views: Sequence[SuiteView]) -> Markup:
    by_suite = {view.suite.id: view for view in views}
    lists = ["broken", "fixed"]
    lists += [name for name in ("added", "removed", "unscored") if any(getattr(c, name) for c in comparison.cells)]

    def compared(cell: CellComparison) -> Markup:
        verdict = badge(_COMPARISON_TONES[cell.verdict], cell.verdict)
        return row(
            (tag("b", cell.label), tag("small", cell.suite)),
            (verdict, " ", cell.summary.removeprefix(f"{cell.verdict}: ")),
            *(by_suite[cell.suite].case_list(getattr(cell, name), f"{cell.label}: {name}") for name in lists),
        )

    columns = ["Cell", "Verdict", *map(str.capitalize, lists)]
    notes = tag("div.asides", (remark("quiet", note) for note in comparison.notes)) if comparison.notes else None
    return tag(
        "section.baseline",
        tag("h2", f"Against {comparison.baseline}"),
        tag("div.card", table("Baseline comparison", columns, map(compared, comparison.cells), "prose"), notes),
    )


def _suite(view: SuiteView) -> Markup:
    suite = view.suite
    panels, cards = list(analysis_panels(view)), list(scorecards(view))
    parts: dict[str, Content] = {
        "Cases": _grid_place(view) if view.columns else None,
        "Analysis": tag("div.panels", panels) if panels else None,
        "Scorecards": cards,
    }
    anchors = {name: f"{view.anchor}-{name.lower()}" for name, content in parts.items() if content}
    title = tag("h2", suite.id, " ", tag("span.title", suite.title))
    about = f"{wording.describe_suite(view.results, suite)} · bands and ranges are 95% intervals"
    links = (tag("a", name, href=f"#{anchor}") for name, anchor in anchors.items())
    return tag(
        "section.suite",
        tag("header", tag("div", title, tag("p.muted", about)), tag("nav", links, aria_label=f"Parts of {suite.id}")),
        cells_card(view),
        tag("div.findings", _findings(view)),
        (tag("section", tag("h3", name), parts[name], id=anchor) for name, anchor in anchors.items()),
        id=view.anchor,
    )


def _findings(view: SuiteView) -> Iterator[Markup]:
    if advice := wording.advice(view.suite, view.cells):
        yield tag("p.advice", tag("b", advice[0]), tag("span", advice[1]))
    if view.suite.findings:
        yield tag("ul", (tag("li", finding) for finding in view.suite.findings))


def _grid_place(view: SuiteView) -> Markup:
    command = tag("code", f"evalrun show {view.results.run.run_id} --case ID")
    needs = f"The grid of {plural(len(view.cases), 'case')} needs JavaScript. Without it, use "
    return tag("div.card.cases", tag("noscript", tag("p.asides", needs, command, ".")), data_suite=view.number)
