"""Excel workbooks as people save them."""

import io
import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalrun.base.errors import UsageError
from evalrun.loading import workbook
from evalrun.loading.cell_formats import cell_text
from evalrun.loading.columns import ColumnMapper
from evalrun.loading.decoding import files_read
from evalrun.loading.documents import read_records


def book(*rows):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    return made


@pytest.fixture
def read(tmp_path):
    def read(made, change=None):
        path, problems, notes = tmp_path / "q.xlsx", [], []
        made.save(path)
        if change:
            with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
                for name in old.namelist():
                    new.writestr(name, old.read(name).replace(*change))
        records = [record for _, record in read_records(path, ColumnMapper(("a", "b")), problems, notes.append)]
        assert path.resolve() in files_read
        if problems:
            raise UsageError(*problems)
        return records, " ".join(notes)

    return read


def test_a_cell_reads_as_the_sheet_shows_it(read):
    cells = [
        (1889.0, "General", "1889"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (0.15, "0%", "15%"),
        (0.125, "0.0%", "12.5%"),
        (1.1, "0.00", "1.10"),
        (7, "000", "007"),
        (0, "@", "0"),
        (1250, '#,##0.00\\ "€"', "1250.00"),
        (-2.5, "0;(0)", "-3"),
        (True, "General", "true"),
        (date(2024, 3, 5), "mm-dd-yy", "2024-03-05"),
        (date(2024, 3, 5), "d mmmm yyyy", "5 March 2024"),
        (datetime(2024, 3, 5, 7, 30), "m/d/yy h:mm", "2024-03-05 7:30"),
        (time(12, 30), "h:mm", "12:30"),
        (1310100, "00000-000", "01310-100"),
        (15, '0"%"', "15%"),
        (15, "0\\%", "15%"),
        (2.5, '0.0" kg"', "2.5 kg"),
        (42, '"INV-"0000', "INV-0042"),
        (1500000, '0.0,,"M"', "1.5M"),
        (0.5, "#.##", "0.5"),
        (3, 'General" h"', "3 h"),
        (5551234567, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(555) 123-4567"),
        (5551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-1234"),
        (-1250, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "-1250"),
        (0, '#,##0;(#,##0);"-"', "0"),
        (-0.05, "0.0%;[Red]-0.0%", "-5.0%"),
        (9.9, "[$€-407] #,##0.00", "9.90"),
        (12345.6, "0.00E+00", "12345.6"),
        (0.75, "# ?/?", "0.75"),
        (1e30, "0.00", "1" + "0" * 30),
        (" one_x000D_\ntwo ", "General", "one\ntwo"),
    ]
    made = book(["a"], *([value] for value, _, _ in cells))
    for row, (_, number_format, _) in enumerate(cells, start=2):
        made.active.cell(row, 1).number_format = number_format
    assert [record["a"] for record in read(made)[0]] == [text for _, _, text in cells]


def test_titles_gaps_merged_cells_and_hidden_things(read):
    made = book(["Our questions"], [], [None, "A ", "topic", "b"], [None, 1, "ferry", "x"], [None, 2], [], [None, 3])
    sheet = made.active
    sheet.merge_cells("A1:D1")
    sheet.merge_cells("C4:C6")
    sheet.row_dimensions[5].hidden = sheet.column_dimensions["D"].hidden = True
    sheet["B900"].number_format = "0"
    made.create_sheet("Read me", 0).append(["a"])
    for title, state in (("Old", "hidden"), ("More", "visible")):
        other = made.create_sheet(title, 0 if state == "hidden" else None)
        other.append(["a", "b"])
        other.sheet_state = state
    made.active = sheet
    records, notes = read(made)
    assert records == [{"a": "1", "topic": "ferry", "b": "x"}, {"a": "2", "topic": "ferry"}, {"a": "3"}]
    assert 'only the sheet "Sheet" is read, and not "More"' in notes
    assert "hidden rows are read too (1 row)" in notes


def test_a_wrong_stated_size_loses_no_row(read):
    assert len(read(book(["a", "b"], [1, 2], [3, 4]), (b'ref="A1:B3"', b'ref="A1"'))[0]) == 2


def test_a_cell_with_no_value_is_refused_where_it_matters(read):
    with pytest.raises(
        UsageError, match=r'(?s)row 2: "b" is a formula with no stored value.*row 3: "b" holds the error'
    ):
        read(book(["a", "b"], [1, "=A2+1"], [2, "#REF!"]))
    assert read(book(["a", "mine"], [1, "=A2+1"]))[0] == [{"a": "1"}]
    assert read(book(["a"], ["=1+1"]), (b"<f>1+1</f>", b"<f>1+1</f><v>2</v>"))[0] == [{"a": "2"}]


@pytest.mark.parametrize(
    ("limit", "value", "rows", "message"),
    [
        ("MAX_UNPACKED_BYTES", 1000, [["a"]], "unpacks to more than"),
        ("MAX_UNPACKED_BYTES", 100_000, [["a"], *[["x" * 30_000]] * 4], "unpacks to more than"),
        ("MAX_WORKBOOK_CELLS", 1000, [["a"], {"XFD": 1}], "limit of 1,000 cells"),
    ],
)
def test_limits(read, monkeypatch, limit, value, rows, message):
    monkeypatch.setattr(workbook, limit, value)
    with pytest.raises(UsageError, match=message):
        read(book(*rows))


def test_one_workbook_as_the_questions_and_the_recorded_outputs(project):
    project.suite([], questionsFile="q.xlsx")
    rows = [["Question", "Reference", "Response"], ["When?", 1889, "In 1889."], ["Who?", "Marta", "Jonas"]]
    book(*rows).save(project.root / "suites/s/q.xlsx")
    project.target(type="recorded", file="suites/s/q.xlsx")
    assert project.results().statuses == ["passed", "failed"]


@settings(derandomize=True, max_examples=150)
@given(
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(), st.text('0#?.,%;"\\_*[]<=-()E+ a', max_size=12)
)
def test_any_number_has_a_text_in_any_format(number, number_format):
    assert re.search(r"\d", cell_text(number, number_format))


def test_too_many_cells_are_refused_before_any_is_read(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_CELLS", 3)
    monkeypatch.setattr(openpyxl, "load_workbook", None)
    with pytest.raises(UsageError, match="limit of 3 cells"):
        read(book(["a", "b"], [1, 2]))
