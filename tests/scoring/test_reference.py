"""Each table row is a question, a reference, the answers that pass, and the answers that fail."""

import pytest

from evalrun.scoring.reference.grading import grade
from evalrun.scoring.reference.length import is_long

AMOUNTS = [
    (
        "How much is the fee?",
        "$1,250",
        [
            "It is $1250.",
            "1,250.00 USD",
            "USD 1,250",
            "1250 dollars",
            "$1.25k",
            "twelve hundred and fifty dollars",
            "1250",
        ],
        [
            "$1,205",
            "$12,500",
            "€1,250",
            "1,250 euros",
            "-$1,250",
            "$1,250.50",
            "1,250 points",
            "$1,250 CAD",
            "It is free.",
        ],
    ),
    ("What does express cost?", "€9.90", ["9,90 €", "EUR 9.9", "It costs 9.90 euros."], ["€9.09", "£9.90", "99 €"]),
    ("What is the charge?", "50 cents", ["$0.50", "fifty cents"], ["$50", "15 cents"]),
    ("What is the price?", "£20", ["20 pounds", "GBP 20"], ["20 lbs", "$20"]),
    (
        "What is the cap?",
        "2.5 million",
        ["2,500,000", "$2.5m", "two and a half million"],
        ["2.5 billion", "2.5", "25 million"],
    ),
    ("What is the discount?", "15%", ["15 percent", "fifteen per cent", "15 %"], ["50%", "$15", "1.5%", "10% or 15%"]),
    (
        "How many seats are included?",
        "5",
        ["Five.", "You get 5 seats [2]."],
        ["15", "Ten seats [5].", "The fifth", "5.5"],
    ),
    ("How many users?", "twenty-one", ["21", "twenty one users"], ["20", "one", "twenty", "121"]),
    ("How cold may it get?", "-20 °C", ["minus 20 degrees Celsius", "−20°C"], ["20 °C", "-20 °F"]),
    (
        "What does it cost?",
        "$10 per month",
        ["$10/month", "10 dollars a month", "$10 monthly"],
        ["$10 per year", "$10 a week", "$12 per month"],
    ),
    (
        "What is the bag limit?",
        "23 kg",
        ["23kg", "23 kilograms", "50.7 lbs (23 kg)", "23,000 g"],
        ["23 lbs", "32 kg", "23 g"],
    ),
    ("What is the upload limit?", "2 GB", ["2GB", "two gigabytes", "2000 MB"], ["2 MB", "2 TB", "20 GB"]),
    ("What share?", "3/4", ["0.75"], ["4/3", "1/4", "3"]),
    (
        "What is the dose?",
        "500 mg twice a day",
        ["0.5 g twice daily"],
        ["500 mg three times a day", "50 mg twice a day"],
    ),
    ("How far is it?", "5 km", ["5000 metres", "3.1 miles"], ["5 miles", "5 m"]),
    (
        "When is shipping free?",
        "orders over $50",
        ["On orders above 50 dollars."],
        ["Orders under $50.", "Orders over $75."],
    ),
    (
        "How long must it be?",
        "at least 12 characters",
        ["12 characters or more", "A minimum of twelve characters"],
        ["At most 12 characters", "at least 8 characters"],
    ),
    ("How much fits?", "12 boxes", ["A dozen boxes.", "12"], ["12 pallets", "21 boxes"]),
]
DURATIONS = [
    (
        "How long do I have to return an item?",
        "30 days",
        [
            "You have thirty days.",
            "There is a 30-day window.",
            "No more than 30 days.",
            "You cannot return it after 30 days.",
            "You may return it within 30 days or exchange it.",
            "30 days or 500 miles",
        ],
        ["14 days", "30 weeks", "30 minutes", "300 days", "Not 30 days but 14.", "14 or 30 days", "Within a few days."],
    ),
    (
        "How long is the trial?",
        "two weeks",
        ["14 days", "2 weeks", "a fortnight"],
        ["two days", "2 months", "three weeks"],
    ),
    (
        "How long is the warranty?",
        "1 year",
        ["12 months", "one year", "It lasts a year."],
        ["1 month", "2 years", "half a year"],
    ),
    (
        "How long is it covered?",
        "2 years",
        ["Items that are not damaged have 24 months."],
        ["1/2 year", "3 years (not 2 years)"],
    ),
    (
        "How long does it take?",
        "90 minutes",
        ["1.5 hours", "1 hour 30 minutes", "one and a half hours", "an hour and a half"],
        ["90 seconds", "1 hour"],
    ),
    ("When does the link expire?", "24 hours", ["After one day.", "in 24h", "24 hrs"], ["24 days", "48 hours"]),
    (
        "How long does delivery take?",
        "3-5 business days",
        ["3 to 5 business days", "Between three and five working days.", "3–5 days"],
        ["5-7 business days", "3-5 weeks", "3 business days", "3-5 calendar days"],
    ),
    (
        "How long can I return things?",
        "Unused items can be returned within 30 days for a full refund.",
        [
            "You get a full refund if you return an unused item within thirty days.",
            "Returns are accepted for 30 days.",
            "30 days",
        ],
        [
            "Unused items can be returned within 60 days for a full refund.",
            "Items cannot be returned.",
            "We sell many items.",
        ],
    ),
]
DATES = [
    (
        "When is the deadline?",
        "March 5, 2031",
        [
            "5 March 2031",
            "2031-03-05",
            "05.03.2031",
            "3/5/2031",
            "the 5th of March, 2031",
            "Mar. 5th 2031",
            "March fifth",
        ],
        [
            "March 15, 2031",
            "May 3, 2031",
            "March 5, 2030",
            "2031-05-03",
            "In 2031.",
            "March 2031",
            "March 5 or March 6",
        ],
    ),
    ("When did it open?", "22 November 1914", ["November 22, 1914", "In 1914."], ["November 21, 1914", "October 1914"]),
    ("Which year did it start?", "2019", ["On 4 May 2019.", "in 2019"], ["2018", "2018, 2019 or 2020"]),
    ("When do you close?", "5 pm", ["17:00", "5:00 P.M.", "at five o'clock", "5PM"], ["5 am", "5:30 pm", "15:00"]),
    ("What are the hours?", "9am to 5pm", ["09:00-17:00", "From 9 a.m. until 5 p.m."], ["9am to 6pm", "8am-5pm"]),
    (
        "Which days are you open?",
        "Monday to Friday",
        ["Monday through Friday", "Mon-Fri"],
        ["Monday to Saturday", "Sunday"],
    ),
    ("Which month?", "May", ["In May.", "May 2031"], ["June", "You may ask in June."]),
]
YES_AND_NO = [
    (
        "Can I return a sale item?",
        "No",
        [
            "No.",
            "no, sale items are final",
            "Unfortunately not.",
            "You can't.",
            "Sale items cannot be returned.",
            "The answer is no.",
        ],
        [
            "Yes.",
            "Yes, no problem.",
            "No problem! You can.",
            "I have no idea.",
            "Yes or no.",
            "I don't know.",
            "You can return a sale item.",
        ],
    ),
    (
        "Do you ship to Canada?",
        "Yes",
        ["Yes!", "**Yes**, we do.", "We do.", "We ship to Canada and Mexico.", "Of course.", "Yes, but not to Yukon."],
        [
            "No.",
            "We do not ship to Canada.",
            "Sure! We don't ship to Canada.",
            "Do you ship to Canada?",
            "Canada is large.",
            "Maybe.",
        ],
    ),
    (
        "Can I cancel?",
        "Yes, within 14 days.",
        ["Yes, you have two weeks.", "You can cancel within 14 days.", "Yes."],
        ["No, not within 14 days.", "Yes, within 30 days."],
    ),
    (
        "Can sale items be returned?",
        "Sale items cannot be returned.",
        ["No.", "They cannot."],
        ["Yes, they can be returned."],
    ),
    ("Kann ich stornieren?", "Nein", ["Nein, leider nicht."], ["Ja, das geht."]),
]
NAMES = [
    (
        "Who leads support?",
        "Marta Elise Holm",
        ["Marta Holm", "It is Ms Holm.", "M. Holm", "Holm, Marta", "Dr. Marta E. Holm", "Not Jonas but Marta Holm."],
        ["Ingrid Holm", "Marta Berg", "It is not Marta Holm.", "Jonas Vik, rather than Marta Holm.", ""],
    ),
    (
        "Who signed it?",
        "John Smith",
        ["John A. Smith", "Smith", "J. Smith"],
        ["Jane Smith", "James Smith", "K. Smith", "John Doe"],
    ),
    ("Who signed it?", "William Smyth", ["Bill Smyth", "William Smith"], ["Wilma Smyth"]),
    ("Who won?", "Marta Holm", ["marta holm"], ["ingrid holm", "It was Ingrid Holm, the sister of Marta."]),
    ("Who makes it?", "General Cable", ["General Cable Inc."], ["Western Cable"]),
    ("Where is the office?", "Salem, Oregon", ["In Salem."], ["In Portland, Oregon."]),
    ("Who signed it?", "Daniel Holm", ["Dan Holm"], ["Danielle Holm", "Daniela Holm"]),
    ("Who signed it?", "Christian Holm", ["Chris Holm"], ["Christina Holm"]),
    ("Which language?", "Java", ["It is written inJava."], ["JavaScript"]),
    ("Which song?", "I Can't Say No", ["The song is I Can't Say No."], ["The song is Oklahoma."]),
    ("Who found it?", "Röntgen", ["Rontgen", "Roentgen", "Wilhelm RÖNTGEN's team"], ["Rutherford"]),
    ("Where is the depot?", "Philadelphia", ["Philadelpia", "Philadlephia"], ["Philippines"]),
    ("Which country?", "Austria", ["In Austria."], ["Australia"]),
    ("Which country?", "Ireland", ["Ireland"], ["Iceland"]),
    ("Which country?", "United Kingdom", ["the UK", "The U.K."], ["United States"]),
    ("Which country?", "USA", ["the United States", "U.S.A.", "the US"], ["Contact us."]),
    ("Which plan has it?", "Plan A", ["It is plan A."], ["Plan B"]),
    ("Which plan has SSO?", "the Enterprise plan", ["Enterprise"], ["The Starter plan has SSO."]),
    ("Which king?", "Henry VIII", ["Henry the Eighth", "Henry 8th"], ["Henry VII"]),
    ("Which language?", "C++", ["It uses C++."], ["C#", "C"]),
    ("Which version?", "3.10", ["Version 3.10"], ["3.1", "3.10.2"]),
    ("Which error?", "E-404", ["Error E404"], ["E-403"]),
    (
        "Where do I write?",
        "help@shop.example",
        ["Write to help@shop.example."],
        ["sales@shop.example", "help@shop.test"],
    ),
    ("Which number?", "+1 800-555-0199", ["(800) 555-0199", "800.555.0199", "18005550199"], ["800-555-0198"]),
    ("Which sign?", "%", ["The % sign"], ["The # sign"]),
]
PHRASES = [
    (
        "What is the capital of France?",
        "Paris",
        [
            "Paris, not Lyon.",
            "Not Lyon - Paris.",
            "It is Paris, France.",
            "Not only is Paris the capital, it is large.",
            "I'm not sure, but I think it is Paris.",
        ],
        [
            *(
                "Not Paris but Lyon.",
                "It isn't Paris.",
                "I don't think it is Paris.",
                "Paris is not the capital; Lyon is.",
                "Lyon instead of Paris",
            ),
            *(
                "Paris or Lyon",
                "It could be Lyon, Paris or Nice.",
                "Paris, Lyon, Marseille, Nice",
                "Paris? Lyon? Nice?",
            ),
            *(
                "Maybe Paris, maybe Lyon.",
                "- Lyon\n- Paris\n- Nice",
                "The capital is either Lyon or Paris.",
                "Lyon/Paris/Nice",
            ),
            *("Maybe Paris. Maybe Lyon.", "I don't know whether it is Paris.", "The documents do not mention Paris."),
        ],
    ),
    (
        "Is Basic or Premium cheaper?",
        "Basic",
        ["Basic.", "Basic is cheaper than Premium."],
        [
            "Premium is cheaper than Basic.",
            "Is Basic or Premium cheaper?",
            "Basic or Premium",
            "is basic or premium cheaper",
        ],
    ),
    (
        "What is the main metal in lithium cells?",
        "lithium",
        ["Lithium."],
        ["The main metal in lithium cells is cobalt."],
    ),
    (
        "Who runs the Holm ferry?",
        "Marta Holm",
        ["Marta does."],
        ["Who runs the Holm ferry?", "Jonas runs the Holm ferry."],
    ),
    (
        "What should I bring?",
        "passport, ticket and visa",
        ["Your visa, your passport and a ticket.", "1. Ticket 2. Visa 3. Passport"],
        ["Your passport and ticket.", "A passport and ticket, but no visa."],
    ),
    ("How can I reach you?", "email or phone", ["By phone or e-mail.", "By email."], ["By post."]),
    (
        "What are the fare rules?",
        "non-refundable",
        ["It is not refundable.", "nonrefundable", "It cannot be refunded."],
        ["It is refundable."],
    ),
    (
        "What are the fare rules?",
        "refundable",
        ["It can be refunded."],
        ["It is non-refundable.", "It's not refundable", "unrefundable"],
    ),
    ("What is its status?", "not available", ["It is unavailable.", "It isn't available."], ["It is available."]),
    ("Whom do I ask?", "the billing team", ["Ask billing.", "Our Billing Team"], ["Ask the sales team."]),
    ("When do I pay?", "before delivery", ["Before the delivery."], ["After delivery."]),
    ("What is forbidden?", "smoking", ["No smoking."], ["Eating."]),
    ("How do I pay?", "by card", ["You may pay either by card or in cash."], ["Maybe by card or in cash."]),
    ("What do I replace?", "the batteries", ["Replace the battery."], ["Replace the bulb."]),
    (
        "How do I change my password?",
        "Open Settings, choose Security and click Reset",
        ["In Settings, open Security and then click on Reset."],
        ["Call us, and we will look at your settings.", "Open the app and click Help."],
    ),
    ("What is the CEO's salary?", "I don't know.", ["Sorry, I do not have that information."], ["It is $1 million."]),
]
LANGUAGES = [
    ("首都是哪里？", "北京", ["首都是北京市。"], ["首都是南京。", "不是北京，是上海。", "北京或上海"]),
    ("他在哪里读书？", "北京大学", ["他在北京大学读书"], ["他在南京大学读书", "他在北京的清华大学"]),
    ("退货期限是多久？", "30天", ["期限是 30 天。"], ["期限是14天", "30个月", "300天"]),
    ("首都はどこですか？", "東京", ["東京です。"], ["京都です。"]),
    ("수도는 어디입니까?", "서울", ["서울입니다."], ["부산입니다."]),
    ("Wie lange gilt es?", "14 Tage", ["Innerhalb von vierzehn Tagen.", "zwei Wochen"], ["14 Wochen", "30 Tage"]),
    ("Was kostet es?", "1.250,50 €", ["1250,50 Euro"], ["1.250 €"]),
    ("Wo ist der Sitz?", "München", ["In Muenchen."], ["Nicht in München, sondern in Köln."]),
    ("Wann endet es?", "5. März 2031", ["Am 05.03.2031."], ["Am 5. Mai 2031."]),
    ("ما هي عاصمة مصر؟", "القاهرة", ["العاصمة هي القَاهِرَة", "بالقاهرة"], ["الإسكندرية", "ليست القاهرة"]),
    ("هل يمكن الإرجاع؟", "لا", ["لا، لا يمكن"], ["نعم، خلال ثلاثة أيام"]),
    ("Где офис?", "Москва", ["В Москве."], ["В Казани.", "Не в Москве."]),
    ("राजधानी क्या है?", "दिल्ली", ["राजधानी दिल्ली है।"], ["राजधानी मुंबई है।"]),
    ("Su nasıl olmalı?", "ılık", ["ILIK olmalı."], ["Soğuk olmalı."]),
]
ROWS = [*AMOUNTS, *DURATIONS, *DATES, *YES_AND_NO, *NAMES, *PHRASES, *LANGUAGES]


@pytest.mark.parametrize(("question", "reference", "right", "wrong"), ROWS, ids=[row[1] for row in ROWS])
def test_verdicts(question, reference, right, wrong):
    grades = {answer: grade(question, [reference], answer) for answer in (reference, *right, *wrong)}
    assert {answer: graded.why for answer, graded in grades.items() if graded.passed == (answer in wrong)} == {}
    assert not any(graded.needs_judge for graded in grades.values())


@pytest.mark.parametrize(
    ("reference", "answer", "why"),
    [
        ("30 days", "It takes 14 days.", 'expected "30 days", but it has "14 days" for "30 days"'),
        ("John Smith", "Jane Smith", 'expected "John Smith", but it has "jane" for "john"'),
        ("Paris", "Not Paris.", 'expected "Paris", but it denies "paris"'),
        ("Paris", "I don't know.", 'expected "Paris", but it declines ("i don\'t know")'),
        ("No", "Yes.", 'expected "No", but it says Yes'),
        ("Paris", "Lyon", 'missing "Paris"'),
        ("$1,250", "USD 1250", 'the answer says "$1,250"'),
    ],
)
def test_it_says_why(reference, answer, why):
    assert grade("What is it?", [reference], answer).why == why


def test_any_reference_will_do_and_the_answers_own_words_are_marked():
    graded = grade("How long?", ["a month", "30 days"], "You have Thirty days.")
    assert graded.passed
    assert not graded.close
    assert graded.found == ("thirty days",)


@pytest.mark.parametrize(
    ("reference", "answer", "close"),
    [
        ("Paris", "Paris.", False),
        ("Paris", "Lyon.", False),
        ("30 days", "14 days", False),
        ("30 days", "It was 30 days, and now is 14 days.", True),
        ("The pool opens in June.", "Sure: the pool opens in June!", False),
        ("The pool opens in June.", "In June the pool opens.", True),
        ("The pool opens in June.", "It is false that the pool opens in June.", True),
        ("The pool opens in June.", "Lyon.", True),
        ("Marta pays Jonas every month", "Jonas pays Marta every month", True),
        ("The pool opens in June.", "", False),
        ("a spare key", "Something to unlock it.", True),
        ("the billing team", "Ask our team.", True),
    ],
)
def test_what_words_cannot_settle_is_a_close_call(reference, answer, close):
    assert grade("What is it?", [reference], answer).close == close


PROSE = "Open the settings page. Choose the security tab there. Then follow the link that we send you."


def test_a_long_reference_needs_the_judge_unless_something_else_settles_it():
    assert is_long(PROSE)
    assert is_long("请打开设置页面，然后选择安全选项卡。" * 3)
    for answer in ("Open the settings page.", "No idea.", ""):
        graded = grade("How?", [PROSE, "by link"], answer)
        assert graded.needs_judge
        assert graded.close
    assert grade("How?", [PROSE], PROSE.upper()).passed
    assert grade("How?", [PROSE, "by link"], "By the link.").passed


@pytest.mark.parametrize(
    ("reference", "answer", "passes"),
    [
        ("5 days", "It takes 5-7 days.", False),
        ("7 days", "Between 5 and 7 days.", False),
        ("5-7 days", "It takes 5 to 7 days.", True),
        ("up to 7 days", "It takes 5 to 7 days.", True),
        ("5 days", "Usually 5 days, and 5-7 days abroad.", True),
        ("5-Mar-31", "On 5 March 2031.", True),
        ("5-Mar-31", "On 6 March 2031.", False),
        ("5-Mar-31", "On 5 March 2032.", False),
    ],
)
def test_ranges_and_a_spreadsheets_dates(reference, answer, passes):
    assert grade("When does it come?", [reference], answer).passed == passes
