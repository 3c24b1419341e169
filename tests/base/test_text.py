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
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|return|>", "b"),
        ("<|channel|>analysis<|message|>Marta", ""),
        ("analysisMarta? No.assistantfinalb", "b"),
        ("[THINK]a[/THINK]b", "b"),
        ("◁think▷a◁/think▷b", "b"),
        ("<seed:think>a</seed:think>b", "b"),
        ("<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>b<|end_of_solution|>", "b"),
        ("<|channel>thought\na<channel|>b", "b"),
        ('<details type="reasoning" done="true"><summary>3 s</summary>a</details>b', "b"),
        ("<details open> <summary> Thinking... </summary>a</details>b", "b"),
        ("<details><summary>Sources</summary>a</details>", "<details><summary>Sources</summary>a</details>"),
        ("analysis shows [think] and <thinker> ", "analysis shows [think] and <thinker> "),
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


@pytest.mark.parametrize(
    "run",
    ["`", "~", "```{", "```json ", " ", "<", "<think ", "<details>", "<details><summary>", "<|channel|>final", "{ "],
)
def test_long_runs_take_linear_time(run):
    """At this length a quadratic pattern needs minutes, so no clock is needed to notice one."""
    text = run * (150_000 // len(run))
    assert find_json_object(f"{text}a{text}<") is None
