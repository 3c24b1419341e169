import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.pipeline.text.sentences import MAX_SENTENCE, split_sentences, split_story


def texts(story):
    return [sentence.text for sentence in split_story(story)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Pike paid 3.5 crowns.", "Mrs. Holm paid nothing."],
        ["J. R. Wren lives on St. Olaf Street.", "He is 40."],
        ["She moved to the U.S.", "It suited her."],
        ["The U.S. Navy came, e.g. Ines and Tom.", "Nobody left."],
        ["Take ferry No. 5 from the quay.", "The answer was no.", "Ines stayed."],
        ['"Is it far?" she asked.', 'He said "No."', "They sailed."],
        ["It was built in 1742.[3]", "It fell in 1987."],
        ["The delay is 40 ms.", "Nobody notices."],
        ["the lamp is broken.", "nobody minds."],
        ["Am 3. Oktober kam Dr. Weber.", "Er blieb bis zum 19. Jahrhundert."],
        ["¿Quién vino?", "Vino el Sr. Ruiz."],
        ["Маяк построил А. С. Петров.", "Он работает."],
        ["Ποιος ήρθε;", "Ήρθε η Μάρτα."],
        ["من وصل؟", "وصلت مارتا."],
        ["मार्टा आई।", "वह रुकी।"],
        ["Kule 19. yüzyılda yapıldı.", "Hâlâ ayakta."],
    ],
    ids=lambda sentences: sentences[0],
)
def test_sentence_ends(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "sentences",
    [["灯塔高3.5米。", "他说：“走吧！”", "船开了。"], ["「行こう。」と彼は言った。", "船が出た。"]],
)
def test_chinese_and_japanese_need_no_spaces(sentences):
    assert split_sentences("".join(sentences)) == sentences


def test_a_wrapped_line_ends_no_sentence():
    assert texts("The tower has\r\n143 steps and was painted in\n12. Nobody knows why.\n\n灯塔\n很高。") == [
        "The tower has 143 steps and was painted in 12.",
        "Nobody knows why.",
        "灯塔很高。",
    ]


def test_headings_stand_above_their_sentences():
    story = "Isle\n====\n\nSmall.\n\n## Lights ##\nRed.\n\n## C#\n\nSharp.\n\n# Ferry\n\nSlow."
    assert [(sentence.headings, sentence.text) for sentence in split_story(story)] == [
        (("Isle",), "Small."),
        (("Isle", "Lights"), "Red."),
        (("Isle", "C#"), "Sharp."),
        (("Ferry",), "Slow."),
    ]


def test_a_heading_with_nothing_under_it_is_kept_as_a_sentence():
    assert texts("# The code is 4711\n\n# Ferry\n\nSlow.") == ["The code is 4711", "Slow."]


def test_items_rows_and_code_lines_are_units():
    story = "Bring:\n- a lamp\n- a long\n  rope\n1. eel\n\n"
    story += "| Boat | Crew |\n|---|---|\n| Tern | 4 |\n```\n# x\ny\n```"
    assert texts(story) == [
        "Bring:",
        "a lamp",
        "a long rope",
        "eel",
        "| Boat | Crew |",
        "| Tern | 4 |",
        "# x",
        "y",
    ]
    assert "Crew" in split_story(story)[5].searchable


@pytest.mark.parametrize("piece", ["word ", "line of text\n", "x", "灯塔", "ประภาคารสูงมาก ", "."])
def test_text_without_punctuation_gives_no_giant_unit(piece):
    units = texts(piece * 5000)
    assert max(map(len, units)) <= MAX_SENTENCE
    assert "".join("".join(units).split()) == piece.strip().replace(" ", "") * 5000


@given(st.text(st.sampled_from("aZ9 .!?\n\"')灯。」กΩ;।") | st.characters(), max_size=300))
def test_splitting_loses_and_adds_nothing(text):
    sentences = split_sentences(text)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)


@given(st.text(st.sampled_from("aZ1 .\n#-|>`=*灯。"), max_size=200))
def test_any_markdown_gives_numbered_sentences_in_unbroken_paragraphs(story):
    sentences = split_story(story)
    assert [sentence.position for sentence in sentences] == list(range(len(sentences)))
    paragraphs = [sentence.paragraph for sentence in sentences]
    assert paragraphs == sorted(paragraphs)
    assert set(paragraphs) == set(range(len(set(paragraphs))))


@given(
    st.lists(st.lists(st.sampled_from(["tower", "Dr. Pike", "3.5", "(red)", "Marta"]), max_size=8), max_size=6),
    st.integers(10, 80),
)
def test_wrapping_changes_no_sentence(middles, width):
    sentences = [" ".join(["The", *middle, "stands."]) for middle in middles]
    assert texts(textwrap.fill(" ".join(sentences), width)) == sentences
