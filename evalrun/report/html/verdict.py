"""The top of the page: the verdict, the cells that stand in the way of a pass, and what changed since the baseline."""

from collections.abc import Mapping, Sequence
from itertools import islice

from evalrun.base.errors import Exit, listing
from evalrun.base.text import plural
from evalrun.base.word_diff import stretches
from evalrun.records.comparison import WORST_FIRST, CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult, Run
from evalrun.report import wording
from evalrun.report.gates import behind_gate
from evalrun.report.html.cells import GATE_TONES, unmet_gates
from evalrun.report.html.markup import Content, Markup, badge, long_list, long_table, remark, row, sign, tag
from evalrun.report.html.plots import CHANGE_TONES, change_figure, metric_heading, widest_of
from evalrun.report.html.view import SuiteView

_CELLS_SHOWN = 4
_ROWS_SHOWN = 5
_MOST_BROKEN = 100
Views = Mapping[str, SuiteView]


def headline(run: Run) -> str:
    return run.verdict.headline if run.verdict else "UNFINISHED"


def verdict(run: Run, views: Sequence[SuiteView]) -> Markup:
    reason = run.verdict.reason if run.verdict else "it has no verdict yet"
    own_faults = [gate for gate in run.verdict.gates if gate.outcome != "passed"] if run.verdict else []
    failing = []
    if run.exit_code in (Exit.NOT_GOOD_ENOUGH, Exit.NOT_MEASURED):
        failing = [_failing_cell(view, cell) for view in views for cell in view.cells if unmet_gates(view, cell)]
    if failing:
        # The stored reason says in one line what the list says in full.
        gated = sum(bool(cell.gates) for cell in run.cells)
        reason = f"{len(failing):,} of {plural(gated, 'cell')} did not meet the gates"
    faults = (remark(GATE_TONES[gate.outcome], gate.message) for gate in own_faults if gate.message != reason)
    return tag(
        f"section.verdict.{_tone(run)}",
        tag("h1", sign(_tone(run)), headline(run)),
        tag("div.reason", tag("p", reason), faults),
        None if run.exit_code is None else tag("span.muted.unbroken", f"exit {run.exit_code}"),
        tag("div.failing", long_list(failing, _CELLS_SHOWN)) if failing else None,
    )


def _tone(run: Run) -> str:
    if run.exit_code == Exit.GOOD:
        return "quiet" if run.no_gate or run.shard else "good"
    return "bad" if run.exit_code == Exit.NOT_GOOD_ENOUGH else "warn"


def _failing_cell(view: SuiteView, cell: CellSummary) -> Markup:
    name = view.cell_link(cell, (tag("span.muted", f"{cell.suite} / "), tag("b", cell.label)))
    gates = (remark(GATE_TONES[gate.outcome], _gate_link(view, cell, gate)) for gate in unmet_gates(view, cell))
    return tag("div.failing-cell", tag("p", name), tag("div", gates))


def _gate_link(view: SuiteView, cell: CellSummary, gate: GateResult) -> Content:
    """Leads to the cases behind the gate."""
    cases = list(dict.fromkeys(one.trial.case for one in behind_gate(view.results, view.suite, cell, gate)))
    if not cases:
        return view.cell_link(cell, gate.message)
    return view.list_link(gate.message, cases, f"{cell.label}: behind the gate “{gate.name}”", cell.label)


def comparison_section(comparison: Comparison, views: Sequence[SuiteView]) -> Markup:
    by_suite = {view.suite.id: view for view in views}
    cells = wording.worst_first(comparison)
    remarks = [remark("quiet", note) for note in comparison.notes]
    notes = tag("div.asides", remarks) if remarks else None
    return tag(
        "section.baseline",
        tag("h2", f"Against {comparison.baseline}"),
        _broken_cases(cells, by_suite),
        tag("div.card", _cells(cells, by_suite), notes),
        _metrics(cells, by_suite),
    )


def _cell_name(cell: CellComparison) -> Content:
    return tag("b", cell.label), tag("small", cell.suite)


def _broken_cases(cells: Sequence[CellComparison], views: Views) -> Markup | None:
    """A row for each case, however many cells it broke in."""
    broken: dict[tuple[str, str], list[CellComparison]] = {}
    for cell in cells:
        for case in cell.broken:
            broken.setdefault((cell.suite, case), []).append(cell)
    if not broken:
        return None
    rows = []
    for (suite, case), where in islice(broken.items(), _MOST_BROKEN):
        name = views[suite].trial_link(where[0].label, case, "broken")
        labels = listing((cell.label for cell in where), 3)
        place = tag("small", f"{suite} / {labels}") if len(cells) > 1 else None
        rows.append(tag("tr", tag("th", name, place, scope="row"), _what_changed(where[0], case)))
    title = plural(len(broken), "broken case")
    if (breaking := sum(bool(cell.broken) for cell in cells)) > 1:
        title += f", in {breaking:,} cells"
    unlisted = None
    if len(broken) > _MOST_BROKEN:
        unlisted = tag("p.asides.muted", f"The first {_MOST_BROKEN} are listed. Each cell's link below has them all.")
    drawn = long_table("Broken cases", [title, "Before", "After"], rows, _ROWS_SHOWN, style="broken")
    return tag("div.card", drawn, unlisted)


def _what_changed(cell: CellComparison, case: str) -> Content:
    change = next((change for change in cell.changes if change.case == case), None)
    if change is None:
        return tag("td.muted", "Open the case to see why it fails.", colspan=2)
    part = None if change.part == "answer" else tag("span.muted", f"{change.part}: ")
    before: Content = tag("p.muted", "The baseline file keeps no outputs.")
    after: Content = change.after
    if change.before is not None:
        removed, after = _marked_changes(change.before, change.after)
        before = tag("p.said.good", part, removed or "(blank)", dir="auto")
    why = wording.why_broken(cell, change)
    said = tag("p.said.bad", part, after or "(blank)", dir="auto")
    return tag("td", before, data_name="Before"), tag("td", said, why and tag("small.why", why), data_name="After")


def _marked_changes(before: str, after: str) -> tuple[list[Content], list[Content]]:
    removed: list[Content] = []
    added: list[Content] = []
    for stretch in stretches(before, after):
        for words, side, name in ((stretch.before, removed, "del"), (stretch.after, added, "ins")):
            if text := "".join(words):
                spacing = text[len(text.rstrip()) :]
                side.append((tag(name, text.rstrip()), spacing) if stretch.changed else text)
    return removed, added


def _cells(cells: Sequence[CellComparison], views: Views) -> Content:
    lists = ["broken", "fixed"]
    lists += [name for name in ("added", "removed", "unscored") if any(getattr(cell, name) for cell in cells)]

    def compared(cell: CellComparison) -> Markup:
        view = views[cell.suite]
        return row(
            _cell_name(cell),
            (badge(CHANGE_TONES[cell.verdict], cell.verdict), " ", cell.summary.removeprefix(f"{cell.verdict}: ")),
            *(view.case_list(getattr(cell, name), f"{cell.label}: {name}", cell.label) for name in lists),
        )

    columns = ["Cell", "Verdict", *map(str.capitalize, lists)]
    return long_table("Baseline comparison", columns, [*map(compared, cells)], _ROWS_SHOWN, style="prose")


def _metrics(cells: Sequence[CellComparison], views: Views) -> Markup | None:
    moved = []
    for cell in cells:
        for name, compared in cell.metrics.items():
            if compared.verdict != "same":
                moved.append((cell, views[cell.suite].specs.get(name) or MetricSpec(name=name), compared))
    if not moved:
        return None
    moved.sort(key=lambda entry: WORST_FIRST.index(entry[2].verdict))
    rows = [_metric_row(*entry) for entry in moved]
    columns = ["Metric", "Verdict", "Before → after", "Change", "Cases", "Adjusted p", "Cell"]
    drawn = long_table("Metrics against the baseline", columns, rows, _ROWS_SHOWN, style="dense")
    remarks = wording.interval_remarks(compared for _, _, compared in moved)
    return tag("div.card", drawn, [tag("p.asides.muted", line) for line in remarks])


def _metric_row(cell: CellComparison, spec: MetricSpec, compared: MetricComparison) -> Markup:
    widest = widest_of(compared.low, compared.delta, compared.high)
    return row(
        metric_heading(spec),
        badge(CHANGE_TONES[compared.verdict], compared.verdict),
        f"{show_value(compared.before, spec.unit)} → {show_value(compared.after, spec.unit)}",
        change_figure(compared.delta, compared.low, compared.high, spec, widest),
        f"{compared.worse_cases:,} worse, {compared.better_cases:,} better of {compared.cases:,}",
        f"{compared.deciding_p_value:.2g}",
        (cell.label, " ", tag("span.muted", cell.suite)),
    )
