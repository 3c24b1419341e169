"""Any text is read without an error, and with work in proportion to its length."""

import random
import sys

import pytest

from evalrun.scoring import folding
from evalrun.scoring.groundedness import grounding
from evalrun.scoring.reference.grading import grade
from evalrun.scoring.refusals import refusal_in
from evalrun.scoring.terms import find, fold, near_miss, places
from evalrun.scoring.vocabulary import words

PIECES = [
    *words("0 1 5 12 007 2031 1,250 1.10 .5 3/4 1/0 24:00 9999999999 ½ - $ € % ( ) [ ] [3] , . ; : ? ' & / * ` ~~ _"),
    *words("a an and or not no non- yes maybe half one twenty hundred million first st May Mon pm days per minus"),
    *words("Paris Marta Holm U.S. Dr. II İ ı ß 北京 或 不 لا ٣ ² \u0301 \u200b \ud800 😀 a@b.co"),
    *(" ", "\n", "I don't know", "and a half"),
]
PIECES.sort()
EMPHASIS = ("`", "~~", "*", "**", "_")
REFERENCES = [
    "Marta Holm",
    "30 days",
    "5",
    "No, it is free",
    "5 May 2031",
    "tea, milk and USA",
    "not open",
    "北京",
    "لا",
]


def read_every_way(question, references, answer):
    for reference in references:
        assert grade(question, [reference], answer).why
        find(reference, [fold(answer)])
    near_miss(references, [fold(answer)])
    assert all(0 <= start < end <= len(answer) for start, end in places(references, answer))
    refusal_in(answer)
    grounded = grounding(question, answer, [references[0], answer[::2]])
    assert grounded is None or 0 <= grounded.value <= 1


def soup(draw, most):
    return draw.choice(["", " "]).join(draw.choices(PIECES, k=draw.randint(1, most)))


def test_any_text_is_read():
    draw = random.Random(3)
    for _ in range(300):
        reference = soup(draw, 5)
        answer = draw.choice(["", reference]).join((soup(draw, 8), soup(draw, 8)))
        read_every_way(soup(draw, 6), [reference], answer)


def lines_run(function, *arguments):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("run", ["5 ", "30 days or ", "not Marta, Holm ", "I don't know. ", "5 May ", "one ", "北京或"])
def test_twice_the_answer_is_twice_the_work(run):
    read_every_way("Who?", REFERENCES, run)
    short, long = (lines_run(read_every_way, "Who?", REFERENCES, run * count) for count in (30, 60))
    assert long < 2.2 * short


def test_runs_of_emphasis_marks_take_few_passes(monkeypatch):
    passes = []
    remove = folding._EMPHASIS.subn
    monkeypatch.setattr(folding._EMPHASIS, "subn", lambda *arguments: passes.append(1) or remove(*arguments))
    for marks in sorted({one + other for one in EMPHASIS for other in ("", *EMPHASIS)}):
        run = marks * 1000
        passes.clear()
        assert find("a", [fold(f"{run}a{run[::-1]}")])
        assert 0 < len(passes) <= 6


def test_a_pile_of_combining_marks_is_cut_before_it_is_sorted():
    assert len(fold("x" + "\u0301\u0316" * 5000)) <= 31
