"""A result as a notebook shows it: plain tables, which take the notebook's own style."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from evalrun.records.comparison import Comparison
from evalrun.records.run import Results, Verdict
from evalrun.report import wording


def _text(text: str) -> str:
    # A notebook would set what stands between two dollar signs as mathematics.
    return escape(wording.visible(text)).replace("$", "<span>$</span>")


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table><thead>{line('th', columns)}</thead><tbody>{''.join(line('td', r) for r in rows)}</tbody></table>"


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(item)}</li>" for item in items) + "</ul>"


def _verdict(verdict: Verdict) -> str:
    return f"<p><b>{_text(verdict.headline)}</b>: {_text(verdict.reason)}</p>"


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield f"<h4>Against {_text(comparison.baseline)}</h4>"
    rows = (
        [f"{cell.suite} / {cell.label}", *wording.metric_change(name, change), change.verdict]
        for cell in wording.worst_first(comparison)
        for name, change in cell.metrics.items()
    )
    yield _table(["Cell", *wording.CHANGE_COLUMNS, "Verdict"], rows)
    yield _list(comparison.notes)


def run_html(results: Results, notes: Sequence[str]) -> str:
    run = results.run
    parts = [_verdict(run.verdict)] if run.verdict else []
    for suite in run.suites:
        cells = run.cells_of(suite)
        warnings = dict.fromkeys(warning for cell in cells for warning in cell.warnings)
        parts += [
            f"<h4>{_text(suite.id)}</h4><p>{_text(wording.describe_suite(results, suite))}</p>",
            _table(*wording.cells_table(suite, cells)),
            _list([*wording.findings(suite, cells), *wording.skipped_cells(cells), *warnings]),
        ]
    if run.comparison:
        parts += _comparison(run.comparison)
    return "".join([*parts, _list(notes)])


def comparison_html(verdict: Verdict, comparison: Comparison) -> str:
    return "".join([_verdict(verdict), *_comparison(comparison)])
