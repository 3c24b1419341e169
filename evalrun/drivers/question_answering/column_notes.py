"""Tells the user which columns of a test set were guessed, and which look like a check and are none."""

import re
from collections.abc import Mapping, Sequence

from evalrun.base.errors import listing, nearest
from evalrun.base.text import bare_key
from evalrun.drivers.question_answering.rows import EXPECTED_KEYS
from evalrun.loading.cell_values import structure
from evalrun.loading.column_names import BARE_ANSWER, LOOKS_EXPECTED, Names
from evalrun.loading.columns import Header, columns_called
from evalrun.loading.decoding import Warn


class ColumnNotes:
    can_be_overruled = '"columns" in the suite can say otherwise.'

    def __init__(self, warn: Warn) -> None:
        self._warn = warn

    def how_to_name(self, key: str, column: str) -> str:
        return f'add "columns": {{"{key}": "{column}"}} to the suite'

    def guessed(self, header: Header, keys: Mapping[str, str]) -> None:
        if keys:
            reading = ", ".join(f'"{column}" as {_full_name(key)}' for column, key in keys.items())
            self._warn(f"{header.place}: read {reading}. {self.can_be_overruled}")

    def objects_sent_whole(self, header: Header) -> None:
        for column, key in header.keys.items():
            first = next(iter(header.cells(column)), None) if key == "input" else None
            fields = structure(first)
            if isinstance(first, str) and isinstance(fields, dict) and len(fields) > 1:
                remedy = self.how_to_name("input", f"{column}.{next(iter(fields))}")
                self._warn(
                    f'{header.place}: "{column}" holds an object, which is sent whole, as text. '
                    f"To send one field, {remedy}."
                )

    def unread(self, header: Header, known: Mapping[str, Names], *, has_own_scoring: bool) -> None:
        """Names the unread columns that could fill a missing key, and then any others that look like a check."""
        unread = [column for column in header.free if header.cells(column)]
        wanted = {key: names for key, names in known.items() if key not in ("id", "input")}
        for key, names in (wanted | {"group": Names(("group",))}).items():
            if not header.has(key) and (column := _candidate(header, key, names, unread)):
                unread.remove(column)
                why = ", for the suite's own metric or oracle, and is not checked" if has_own_scoring else ""
                self._warn(
                    f'{header.place}: "{column}" is only kept as metadata{why}. '
                    f"To read it as {_full_name(key)}, {self.how_to_name(key, column)}."
                )
        rest = [f'"{column}"' for column in unread if _promises_a_check(column, wanted)]
        if rest and not has_own_scoring:
            self._warn(
                f"{header.place}: only kept as metadata, and not checked: {listing(rest)}. "
                f"If one holds a check that evalrun has, {self.how_to_name('KEY', 'NAME')}."
            )


def _candidate(header: Header, key: str, names: Names, unread: Sequence[str]) -> str | None:
    """A column with a usual name, with one slip of spelling in one, or with a less sure name and cells that fit."""
    usual = (*names.usual, *BARE_ANSWER) if key == "answer" else names.usual
    found = columns_called(usual, unread) or [column for column in unread if _is_slip(column, usual)]
    for column in header.called_like(names.likely) + header.called_like(names.vague):
        if column in unread and header.fits(column, names.fits):
            found.append(column)
    return found[0] if found else None


def _is_slip(column: str, names: Sequence[str]) -> bool:
    written = bare_key(column)
    about_as_long = [name for name in map(bare_key, names) if abs(len(name) - len(written)) <= 1]
    return nearest(written, about_as_long, cutoff=0.85) is not None


def _promises_a_check(column: str, known: Mapping[str, Names]) -> bool:
    if re.fullmatch(LOOKS_EXPECTED, bare_key(column)) or columns_called(BARE_ANSWER, [column]):
        return True
    return any(
        columns_called(names.usual, [column]) or re.fullmatch(names.likely, bare_key(column) or column)
        for names in known.values()
    )


def _full_name(key: str) -> str:
    return f"expected.{key}" if key in EXPECTED_KEYS else key
