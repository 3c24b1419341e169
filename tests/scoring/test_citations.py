import random
from itertools import chain

import pytest

from evalrun.scoring.citations import Citations
from evalrun.scoring.claims import claims
from evalrun.scoring.groundedness import grounding

FERRY, LIGHT = "The ferry leaves at seven", "Marta keeps the north light"
NAMES = [["guides/light.md", "The North Light"], ["guides/ferry.md", "https://isle.example/ferry"], ["doc7"]]


def cited(answer, names=NAMES):
    citations = Citations(answer, lambda: names)
    return [[citations.passages_cited(label) for label in claim.cited] for claim in claims(answer, citations.markers)]


SECOND = [
    *(
        "[2]",
        "[^2]",
        "[[2]]",
        "[Source 2]",
        "(source 2)",
        "(Passage 2)",
        "【2】",
        "【4:1†source】",
        "##1$$",
        "<sup>2</sup>",
    ),
    *("[guides/ferry.md]", "[Ferry.md]", "(ferry.md)", "[source: ferry.md, p. 3]", "(Source: guides/ferry.md)"),
    *("[2](https://other.example/x)", "[[2]](https://other.example/x)", "[Timetable 2031](https://isle.example/ferry)"),
    *("([timetable](https://isle.example/ferry))", "(https://isle.example/ferry)", "according to passage 2"),
    *(r"\cite{ferry}", r"\citep[p. 3]{2}", "[@ferry]", '<sup><a href="#note">2</a></sup>', "<cite id=2/>"),
    *('<cite id="2">[2]</cite>', '<source id="2" page="4">guides/ferry.md</source>'),
    *("［2］", r"\[2\]", "<ref>2</ref>", '<source id="2"/>', '<a href="https://isle.example/ferry">Timetable</a>'),
]


@pytest.mark.parametrize("marker", SECOND)
@pytest.mark.parametrize("form", ["{} {}. {}.", "{}.{} {}.", "{}. {} {}."])
def test_a_marker_names_its_passage_and_lowers_no_groundedness(marker, form):
    if marker[0].islower():
        form = "{} {}. {}."
    answer = form.format(FERRY, marker, LIGHT)
    assert cited(answer) == [[[1]], []]
    assert grounding("", answer, [FERRY, LIGHT], Citations(answer, lambda: NAMES)).value == 1


@pytest.mark.parametrize(
    "sources",
    [
        "\n\nSources:\n[1] Island Times, 2019\n[2] Harbour board, page 14",
        "\n\n**References**\n1. Smith, J. (2019). Ferries of the north.\n\n2. https://isle.example/a",
        "\n## Sources\n- [Winter timetable](https://isle.example/winter)\n- harbour-notes.pdf",
        "\nSources: timetable.pdf, harbour board 2019",
        " Source: Harbour board, p. 14.",
        " [1]\n\n[1] Harbour board 2019\n[^2]: https://isle.example/a",
        " [1]\n\n[1] Winter timetable, Harbour board, 2019.",
        "\n\n📚 Sources:\n• harbour notes",
        " (Smith et al., 2019)",
        " See [the winter timetable](https://isle.example/winter).",
        " For more details, visit https://isle.example/winter.",
    ],
)
def test_a_list_of_sources_claims_nothing(sources):
    assert grounding("", f"{FERRY}.{sources}", [FERRY]).value == 1


@pytest.mark.parametrize(
    "invention",
    [
        "\nSources:\n- ferry.md\n\nThe fare is 40 euros.",
        " Source: ferry.md. The fare is 40 euros.",
        " The fare is [40 euros](https://isle.example/fares).",
        ' The fare is <a href="https://isle.example/fares">40 euros</a>.',
        ' The fare is <cite id="1">40</cite>.',
        ' <cite id="1">The fare is 40 euros.</cite>',
        " Dogs ride free (the fare is 40 euros).",
        " [1]\n[1] The fare is 40 euros.",
        "\n[Jonas paints boats](https://isle.example/jonas) for the ferry.",
        " Book at https://invented.example/book.",
    ],
)
def test_a_claim_cannot_hide_among_the_sources(invention):
    assert not grounding("", f"{FERRY}.{invention}", [FERRY, "Dogs ride free."]).sentences[-1].is_supported


@pytest.mark.parametrize(
    ("marker", "names", "positions"),
    [
        ("[1, 3]", NAMES, [[0], [2]]),
        ("[1][3]", NAMES, [[0], [2]]),
        ("[1-3]", NAMES, [[0], [1], [2]]),
        ("[0][2]", NAMES, [[0], [2]]),
        ("[4]", NAMES, [[]]),
        ("[doc7]", NAMES, [[2]]),
        ("[doc1]", NAMES, [[]]),
        ("[doc1]", [["a"], ["b"]], [[0]]),
        ("[S2]", NAMES, [[1]]),
        ("(2)", NAMES, [[1]]),
        ("(40)", NAMES, []),
        ("[doc_id: doc7]", NAMES, [[2]]),
        ("(The North Light, 2019)", NAMES, [[0]]),
        ("[fares.md]", NAMES, [[]]),
        ("[The North Light]", NAMES, [[0]]),
        ("[12]", [["7"], ["12"], ["12"]], [[1, 2]]),
        ("[40213]", [["7"], ["40213"]], [[1]]),
        ("[1][2]", [["2"], ["9"]], [[0], [1]]),
        ("[sic] (in 2019)", NAMES, []),
    ],
)
def test_a_citation_is_by_position_or_by_id(marker, names, positions):
    assert cited(f"{FERRY} {marker}.", names) == [positions]


@pytest.mark.parametrize(
    ("answer", "positions"),
    [
        (f'<cite id="2">{FERRY}.</cite> <cite id="light.md">{LIGHT}.</cite>', [{1}, {0}]),
        (f'{LIGHT}. <cite index="2">{FERRY}</cite>.', [set(), {1}]),
        (f'The ferry leaves at <ref id="2">seven</ref>. {LIGHT}.', [{1}, set()]),
        (f"<cite id='1,2'>{FERRY}.\n{LIGHT}.</cite>", [{0, 1}, {0, 1}]),
        (rf"{FERRY}~\cite{{ferry, light}}. [1]{LIGHT}.", [{0, 1}, {0}]),
    ],
)
def test_a_marker_may_enclose_or_lead_its_claim(answer, positions):
    assert [set(chain(*claim)) for claim in cited(answer)] == positions
    assert grounding("", answer, [FERRY, LIGHT], Citations(answer, lambda: NAMES)).value == 1


def test_a_list_of_sources_says_what_its_numbers_stand_for():
    assert cited(f"{FERRY} [1].\n\nSources:\n[1] guides/ferry.md") == [[[1]]]


def test_a_list_of_numbers_is_no_citation():
    assert cited("The roots are [1, 2].") == [[]]


def test_markers_lie_in_order_within_any_text():
    dice = random.Random(0)
    pieces = [
        *SECOND,
        *"[]()【】<>\n.:İ\0²†,  ",
        "0",
        "1-2",
        "Sources:",
        "http://",
        "see",
        "Marta",
        '<cite id="1">',
        "</cite>",
    ]
    for _ in range(400):
        answer = "".join(dice.choices(pieces, k=dice.randint(1, 12)))
        places = [place for marker in Citations(answer, lambda: NAMES).markers for place in marker[:2]]
        assert places == sorted(places), answer
        assert all(place <= len(answer) for place in places), answer
        cited(answer)
