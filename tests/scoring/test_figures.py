"""References that are figures. Each row is a question, a reference, the answers that pass, and those that fail."""

import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

from evalrun.scoring.reference.grading import grade

IN_MILLIONS = "What was Norvik's FY2028 capital expenditure (in USD millions)?"
WORKED = """To find the FY2028 quick ratio:

1. Quick assets = $2,110 million + $3,011 million = $5,121 million
2. Current liabilities = $7,775 million

Quick ratio = 5,121 / 7,775 = {0}

Therefore, Norvik's FY2028 quick ratio is approximately {0}. It cannot cover its debts at once."""
ROWS = [
    (
        IN_MILLIONS,
        "$1577.00",
        [
            "It was $1,577 million.",
            "$1.577 billion",
            "1,577",
            "$1,577,000,000",
            "Purchases of equipment were $(1,577) million in FY2028.",
            "USD 1,577.3 mn",
            "It rose from $1,373 million to $1,577 million.",
            r"\[ \text{Capex} = \$1{,}577 \text{ million} \]",
            "$1,577M",
            "About $1.58 billion.",
        ],
        ["$1,577 billion", "$1,577 thousand", "$1,578 million", "€1,577 million", "$1.6 billion", "It is not given."],
    ),
    (IN_MILLIONS, "5409", ["$5.41 billion"], ["$5.40 billion", "$5.42 billion", "$5,410 million", "€5.41 million"]),
    (
        IN_MILLIONS,
        "1577",
        [],
        ["Purchases were $1,577 million, sales $262 million. The net is therefore $1,315 million."],
    ),
    (IN_MILLIONS, "1577", ["$1,577 million", "1577.2"], ["$1,757 million"]),
    (IN_MILLIONS, "$1,577 million", ["1,577", "$1,577", "$1.577 billion"], ["$1,577 billion"]),
    ("What were sales? Answer in USD billions.", "$8.70", ["$8.738 billion", "$8,738 million"], ["$8.76 billion"]),
    ("What were sales ($m)?", "420", ["$420 million"], ["$420 billion"]),
    ("What were sales, in thousands of euros?", "420", ["€420,000"], ["€42,000"]),
    ("What were sales?", "420", ["420"], ["420 million"]),
    ("What was the margin?", "0.273", ["27.3%", "27.31 percent", "0.2734"], ["2.73%", "27.3", "27%", "-27.3%"]),
    ("What was the margin?", "1.9%", ["0.019", "1.88%", "1.9"], ["19%", "1.96%", "0.19", "2%"]),
    (
        "What was the return?",
        "-0.02",
        ["-1.53%", "-0.0153", "(546) / 35,663 = (0.02)", "It is (1.53%)."],
        ["0.02", "-0.2"],
    ),
    ("How did sales change?", "-3.7%", ["They fell by 3.7%.", "A 3.68% decrease."], ["They rose by 3.7%."]),
    ("How many boats sank?", "1", ["1"], ["I am 100% sure that it was 2.", "half a boat"]),
    ("Share 2 x 4 pens among 4.", "2", ["2 x 4 = 8, and 8 / 4 = 2"], ["2 x 4 = 8, and 8 / 1 = 8"]),
    ("What were the costs?", "0", ["0"], ["0.3"]),
    ("How deep is it?", "12.4 m", ["12.38 metres", "12.35 m"], ["12.45 m", "12 m", "12.38 km"]),
    ("Which version fixed it?", "3.1", ["3.1"], ["3.12"]),
    ("What does it need?", "Python 3.1", ["Python 3.1"], ["Python 3.12"]),
    ("Did sales grow?", "Yes. They rose by 1.9%.", ["Yes, by 1.88%."], ["Yes, by 4%.", "No, they fell by 1.9%."]),
    (
        "Did the ratio improve?",
        "Yes. It rose from 1.2 to 1.5",
        ["Yes, by 25%.", "Yes. Assets grew to $3,000 million.", "Assets grew by a quarter. So the ratio did improve."],
        [
            "Yes, from 0.4 to 0.9.",
            "Yes, from 1.2 to 1.9.",
            "To see if the ratio did improve, I would need the accounts.",
        ],
    ),
    (
        "Has Norvik raised its debt based on the accounts? If that is not relevant, say so.",
        "No. It fell by $229 million.",
        ["No, it went from $150,868 million to $150,639 million.", "It is lower. Thus Norvik has not raised its debt."],
        ["No, it fell by $9 million.", "No, by $310 million, to $150,639 million.", "Norvik has raised its debt."],
    ),
    ("Can I return it?", "Yes, within 30 days.", ["Yes."], ["Yes, within 1 day, or 2 days online."]),
    ("Is it cheaper?", "Yes, by 10%.", ["Yes, $9 million against $10 million."], ["Yes, by $10."]),
    ("Is Marta a painter?", "Yes", ["Marta is not only a keeper but also a painter."], ["Marta is not a painter."]),
    (
        "Which segment earned most?",
        "Coastal Ferries. It earned $372 million.",
        ["Coastal Ferries earned most."],
        ["Coastal Ferries, with $9 million.", "Coastal Freight earned most."],
    ),
    (
        "What is Norvik's FY2028 quick ratio?",
        "0.66",
        [
            WORKED.format("0.66"),
            WORKED.format("0.6586"),
            "It is 0.66. That is 5,121 / 7,775, against 6,000 / 7,500 = 0.8 a year before.",
            "5,121 / 7,775 = 0.659. So it is about 0.7.",
            "5,121 / 7,775 = 0.66. So it is less than 1.",
            "The ratio is 0.66.\nQuick assets = 5,121\nTotal debts = 7,775",
        ],
        [WORKED.format("0.71"), "Cash gives 0.66 and receivables 0.2. Thus the ratio is 0.86."],
    ),
    (
        "How many pens are there?",
        "12",
        ["3 x 4 = 12", "There are 3 boxes of 4, so 12.", "3 x 2 = 6 pairs, which is twelve pens."],
        ["There are 12 boxes. Each holds 4, so there are 48 pens.", "12 * 4 = 48", r"12 boxes of 4: $\boxed{48}$"],
    ),
]


@pytest.mark.parametrize(("question", "reference", "right", "wrong"), ROWS, ids=[row[1] for row in ROWS])
def test_verdicts(question, reference, right, wrong):
    grades = {answer: grade(question, [reference], answer) for answer in (*right, *wrong)}
    assert {answer: graded.why for answer, graded in grades.items() if graded.passed == (answer in wrong)} == {}


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Sales were $9,100 million, capex $1,749 million and tax $80 million.", 'nearest figure is "$1,749 million"'),
        ("It is 1,577 + 172 = 1,749.", 'its result is "1,749"'),
        ("1,577 + 172 = 1,749, so $1,749 million.", 'its result is "$1,749 million"'),
        ("$1,749 million", '"$1,749 million"'),
    ],
)
@pytest.mark.parametrize("reference", ["$1577.00", "1577"])
def test_a_failure_names_the_figure(reference, answer, fault):
    assert fault in grade(IN_MILLIONS, [reference], answer).why


@pytest.mark.parametrize(
    ("question", "reference", "answer", "passes"),
    [
        (IN_MILLIONS, "1577", "$1.6 billion", True),
        (IN_MILLIONS, "1577", "$1.7 billion", False),
        ("How deep is it?", "100 m", "98 m", True),
        ("How deep is it?", "100 m", "0.101 km", True),
        ("How deep is it?", "100 m", "97.9 m", False),
        ("When was it built?", "1990", "In 1991.", False),
        ("What happened last?", "The fire of 1990", "The fire of 1991", False),
    ],
)
def test_a_tolerance_is_relative_and_not_for_years(question, reference, answer, passes):
    assert grade(question, [reference], answer, tolerance=0.02).passed == passes


def test_a_figure_meets_what_it_rounds_to_and_no_neighbour():
    draw = random.Random(7)
    for _ in range(200):
        value = Decimal(draw.randrange(10**5, 10**8)) / 10**4
        step = Decimal(10) ** -draw.randint(0, 2)
        rounded = value.quantize(step, ROUND_HALF_UP)
        assert grade(IN_MILLIONS, [f"${rounded}"], f"It was ${value:,.4f} million.").passed, (value, rounded)
        assert not grade(IN_MILLIONS, [f"${rounded + 2}"], f"It was ${value:,.4f} million.").passed, (value, rounded)
