import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base.text import find_json_object, strip_reasoning


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>Marta</think>I cannot tell.", "I cannot tell."),
        ("Marta</think> I cannot tell.", "I cannot tell."),
        ("Hm. <think>Marta, perhaps", "Hm."),
        ("<THINK>a<think>b</think>c</THINK>d", "d"),
        ("1 < 2", "1 < 2"),
        ('{"tag": "</think>"}', '{"tag": "</think>"}'),
    ],
)
def test_reasoning_is_no_part_of_an_answer(reply, answer):
    assert strip_reasoning(reply) == answer


@pytest.mark.parametrize("reply", ['{"outer": {"a": 2}', '<think>{"a": 1}', "no object", '{"a":' * 5000])
def test_no_object_is_taken_from_a_broken_reply(reply):
    assert find_json_object(reply) is None


@given(
    st.dictionaries(st.text('abc{}`"', max_size=4), st.integers() | st.text("xy{} ", max_size=5), min_size=1),
    st.sampled_from(
        ["{}", "Here it is: {} Done.", "```json\n{}\n```", '<think>{{"a": 1}}</think>{}', '{{"a": 1}}</think>{}']
    ),
)
def test_an_object_is_found_in_any_wrapping(value, wrapping):
    assert find_json_object(wrapping.format(json.dumps(value))) == value
