"""Lists and mappings inside one cell."""

import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalrun.loading.literals import parse_list, parse_literal

texts = st.text("a1 ,.[]{}()'\"\\\n\r\t\x1b\xa0é灯\u2028😀", max_size=8)


@given(st.lists(texts, max_size=30) | st.lists(st.integers(-(10**9), 10**9), max_size=30))
def test_a_list_is_read_however_it_was_written(items):
    array = np.array(items, dtype=object)
    for written in (json.dumps(items), str(items), str(array), str(list(np.array(items)))):
        assert parse_list(written) == items
    assert not items or parse_list(repr(array)) == items


@given(st.text("[](){}'\",: .1a\\\n", max_size=20))
def test_any_cell_is_a_list_or_text_or_refused_in_words(cell):
    try:
        assert isinstance(parse_literal(cell), list | dict | None)
    except ValueError as error:
        assert str(error).startswith("holds a list")
