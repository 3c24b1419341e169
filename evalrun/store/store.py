"""Runs and their trials in SQLite."""

import sqlite3
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from evalrun.base.errors import Exit, UsageError, listing
from evalrun.base.jsonio import encode
from evalrun.records.metrics import Curve, Table
from evalrun.records.outcomes import CellKey, CellValues
from evalrun.records.run import CellSummary, Layout, Run, Slice
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial, TrialSummary
from evalrun.store.database import connect, connect_for_reading, guarded, transaction
from evalrun.store.records import decode_summary, decode_trial
from evalrun.store.upgrade import upgraded

FILE_NAME = "evalrun.db"
_ROWS_A_STATEMENT = 300


class _CellOutline(CellSummary, kw_only=True):
    """Under keys that no record has, its bulky parts are passed over unread."""

    slices: dict[str, Slice] = msgspec.field(default={}, name="-slices")
    tables: tuple[Table, ...] = msgspec.field(default=(), name="-tables")
    curves: tuple[Curve, ...] = msgspec.field(default=(), name="-curves")


class _RunOutline(Run, kw_only=True):
    cells: list[_CellOutline]  # type: ignore[assignment]


_decode_run = msgspec.json.Decoder(Run).decode
_decode_outline = msgspec.json.Decoder(_RunOutline).decode
_decode_values = msgspec.json.Decoder(list[float | None]).decode

Row = tuple[int, bytes]
"""A trial's position in its run, and its record."""


class Store:
    """With no folder, a temporary store, into which results files are read."""

    def __init__(self, folder: Path | None, *, create: bool = True) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME if folder else None
        with guarded(self.path):
            if self.path and not create and not self.path.exists():
                self.path = None
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                if create and not (ignore := self.path.parent / ".gitignore").exists():
                    # A folder with other things in it keeps them in git.
                    is_own = all(f.name.startswith((FILE_NAME, ignore.name)) for f in self.path.parent.iterdir())
                    ignore.write_text("*\n" if is_own else f"{FILE_NAME}*\n")
            self.connection = connect(self.path) if create else connect_for_reading(self.path)
        weakref.finalize(self, self.connection.close)

    def close(self) -> None:
        self.connection.close()

    def begin(self, run: Run, cases: Sequence[Case], layout: Layout | None = None) -> "StoredRun":
        with guarded(self.path), transaction(self.connection):
            number = self.connection.execute(
                "INSERT INTO runs (id, exit_code, record) VALUES (?, ?, ?)", (run.run_id, run.exit_code, encode(run))
            ).lastrowid
            self.connection.execute("INSERT INTO cases VALUES (?, ?)", (number, encode(cases)))
        stored = StoredRun(self, number or 0, run)
        stored.layout = layout or Layout(run, cases)
        return stored

    def outlines(self, *, newest_first: bool) -> Iterator["StoredRun"]:
        """Every run without its slices, tables and curves, which are most of its bytes. Not to be saved."""
        with guarded(self.path):
            query = f"SELECT number, record FROM runs ORDER BY number {'DESC' if newest_first else 'ASC'}"
            for number, record in self.connection.execute(query):
                yield StoredRun(self, number, upgraded(_decode_outline(record)))

    def runs(self, where: str = "1", *values: object) -> Iterator["StoredRun"]:
        """Newest first."""
        with guarded(self.path):
            query = f"SELECT number, record FROM runs WHERE {where} ORDER BY number DESC"
            for number, record in self.connection.execute(query, values):
                yield StoredRun(self, number, upgraded(_decode_run(record)))

    def latest(self) -> "StoredRun | None":
        return next(self.runs(), None)

    def that_met_their_gates(self) -> Iterator["StoredRun"]:
        return (stored for stored in self.runs("exit_code = ?", int(Exit.GOOD)) if stored.run.met_its_gates)

    def with_id(self, run_id: str) -> "StoredRun | None":
        return next(self.runs("id = ?", run_id), None)

    def find(self, name: str) -> "StoredRun":
        """By id, unique prefix, or `latest`."""
        if name == "latest":
            matches = [latest] if (latest := self.latest()) else []
        else:
            matches = list(self.runs("substr(id, 1, ?) = ?", len(name), name)) if name else []
        if len(matches) > 1:
            raise UsageError(
                f'"{name}" starts several run ids: {listing(m.run.run_id for m in matches)}. Type more of it.'
            )
        if not matches:
            raise UsageError(f'"{name}" is no run in {self.folder} and no file. "evalrun runs" lists the runs.')
        return matches[0]

    def prune(self, keep: int) -> int:
        """Drops all but the newest runs, and returns how many went."""
        with guarded(self.path):
            dropped = self.connection.execute(
                "DELETE FROM runs WHERE number NOT IN (SELECT number FROM runs ORDER BY number DESC LIMIT ?)", (keep,)
            ).rowcount
            if dropped:
                self.connection.execute("VACUUM")
        return dropped


class StoredRun:
    def __init__(self, store: Store, number: int, run: Run) -> None:
        self.store = store
        self.run = run
        self._number = number

    @cached_property
    def layout(self) -> Layout:
        with guarded(self.store.path):
            return Layout(self.run, msgspec.json.decode(self.encoded_cases(), type=list[Case]))

    def encoded_cases(self) -> bytes:
        with guarded(self.store.path):
            row = self.store.connection.execute("SELECT records FROM cases WHERE run = ?", (self._number,)).fetchone()
            return bytes(row[0]) if row else b""

    def save(self) -> None:
        with guarded(self.store.path):
            values = (self.run.exit_code, encode(self.run), self._number)
            self.store.connection.execute("UPDATE runs SET exit_code = ?, record = ? WHERE number = ?", values)

    def add(self, rows: Sequence[Row], connection: sqlite3.Connection | None = None) -> None:
        connection = connection or self.store.connection
        with guarded(self.store.path), transaction(connection):
            # Many rows a statement: executemany would have to win back the GIL after each one.
            for start in range(0, len(rows), _ROWS_A_STATEMENT):
                batch = rows[start : start + _ROWS_A_STATEMENT]
                slots = ", ".join([f"({self._number}, ?, ?)"] * len(batch))
                values = [value for row in batch for value in row]
                connection.execute(f"INSERT OR REPLACE INTO trials VALUES {slots}", values)

    def save_case_values(self, cells: Mapping[CellKey, CellValues]) -> None:
        """Kept apart from the trials, so that a metric's history need not read them."""
        ordered = {suite: sorted(case.id for case in cases) for suite, cases in self.layout.cases.items()}
        rows = [
            (self._number, suite, label, metric, encode([by_case.get(case) for case in ordered[suite]]))
            for (suite, label), values in cells.items()
            for metric, by_case in values.by_metric.items()
        ]
        with guarded(self.store.path), transaction(self.store.connection):
            self.store.connection.executemany("INSERT OR REPLACE INTO case_values VALUES (?, ?, ?, ?, ?)", rows)

    def case_values(self, cell: Cell, metric: str) -> list[float | None] | None:
        """In the order of the cases' ids; None when the run kept none."""
        query = "SELECT record FROM case_values WHERE run = ? AND suite = ? AND cell = ? AND metric = ?"
        with guarded(self.store.path):
            row = self.store.connection.execute(query, (self._number, cell.suite, cell.label, metric)).fetchone()
            return row and _decode_values(row[0])

    def count(self) -> int:
        with guarded(self.store.path):
            query = "SELECT count(*) FROM trials WHERE run = ?"
            return int(self.store.connection.execute(query, (self._number,)).fetchone()[0])

    def _rows(self, span: range) -> Iterator[Row]:
        query = "SELECT position, record FROM trials WHERE run = ? AND position >= ? AND position < ? ORDER BY position"
        return self.store.connection.execute(query, (self._number, span.start, span.stop))

    def encoded_trials(self) -> Iterator[Row]:
        with guarded(self.store.path):
            yield from self._rows(range(self.layout.size))

    def summaries(self, cell: Cell) -> list[TrialSummary]:
        with guarded(self.store.path):
            return [decode_summary(record) for _, record in self._rows(self.layout.span(cell))]

    briefs = summaries  # The name that released report plugins know.

    def trials(self, cell: Cell) -> Iterator[Trial]:
        with guarded(self.store.path):
            for _, record in self._rows(self.layout.span(cell)):
                yield decode_trial(record)

    def trial(self, suite: str, cell: str, case: str, repeat: int) -> Trial | None:
        if (position := self.layout.position(suite, cell, case, repeat)) is None:
            return None
        with guarded(self.store.path):
            return next((decode_trial(record) for _, record in self._rows(range(position, position + 1))), None)
