import pytest

from evalrun.pipeline.text.relations import relations
from tests.pipeline.fakes import FakeServices, SynonymEmbedder, ask, pinned

LIMITS = {"kb-fast": 3, "kb-balanced": 7, "kb-thinkingdb": 8, "kb-dense": 7}
LEXICAL = ["kb-fast", "kb-balanced", "kb-thinkingdb"]
FLEET = "\n\n".join(f"Boat {number} carries rope. Shed {number} holds nets." for number in range(30))
FILMS = """
# Salt Road

Salt Road is a 1971 film directed by Ada Quill. It won no prize.

# Winter Ferry

Winter Ferry is a 1980 film directed by Bram Oster. It ran for a year.

# Ada Quill

Ada Quill (1920 to 1999) came from Dunlow. Her father was a cooper.

# Bram Oster

Bram Oster (1931 to 2004) came from Eastmere. He kept bees.
""" + "".join(f"\n# Reel {n}\n\nReel {n} is a film whose director was born in a town.\n" for n in range(20))


def context(story, question, kb, **settings):
    services = FakeServices(embedder=SynonymEmbedder(["rope"], ["nets"]))
    return ask(story, question, pinned(kb, **settings), services)[0]["context"]


@pytest.mark.parametrize(("kb", "limit"), LIMITS.items())
def test_several_intents_share_the_size_limit(kb, limit):
    found = context(FLEET, "What carries rope? What holds nets?", kb)
    assert len(found) == len(set(found)) == limit
    assert "rope" in found[0]
    assert "nets" in found[1]


@pytest.mark.parametrize("kb", LIMITS)
@pytest.mark.parametrize("top_k", [1, 28])
def test_top_k_replaces_the_size_limit(kb, top_k):
    assert len(context(FLEET, "What carries rope?", kb, params={"topK": top_k})) == top_k


@pytest.mark.parametrize("kb", LIMITS)
@pytest.mark.parametrize("question", ["Which airline flies to Lisbon?", "What is it?", "?", ""])
def test_an_unrelated_question_finds_nothing(kb, question):
    assert context(FLEET, question, kb) == []


@pytest.mark.parametrize("kb", LEXICAL)
@pytest.mark.parametrize(("story", "found"), [("---", []), ("It is.", []), ("Rope.", ["Rope."])])
def test_the_smallest_stories(kb, story, found):
    assert context(story, "Where is the rope?", kb) == found


def test_fast_drops_sentences_far_weaker_than_the_best():
    story = "Marta keeps the north light.\n\nThe north is cold.\n\nSheep graze."
    assert context(story, "Does Marta keep the north light?", "kb-fast") == ["Marta keeps the north light."]


def test_a_heading_lends_its_words():
    story = "# Tern\n\nIt seats four.\n\n# Skua\n\nIt seats nine."
    assert context(story, "How many does the Skua seat?", "kb-fast")[0] == "It seats nine."


def test_balanced_finds_misspellings_and_neighbours_that_fast_misses():
    story = "The paleontologist arrived in May. She left in June.\n\nSheep graze."
    assert context(story, "Who is the paleontolgist?", "kb-fast") == []
    assert context(story, "Who is the paleontolgist?", "kb-balanced") == ["The paleontologist arrived in May."]
    assert "She left in June." in context(story, "When did the paleontologist go?", "kb-balanced")


@pytest.mark.parametrize("kb", LEXICAL)
@pytest.mark.parametrize(
    ("other", "wanted", "question"),
    [
        ("Die Fähre ist in dem Hafen.", "Die Türme wurden von Marta gebaut.", "Wer hat den Turm erbaut?"),
        (
            "El barco está en el puerto.",
            "Los faros fueron construidos por Marta.",
            "¿Quién construyó el faro?",
        ),
        ("Паром стоит в гавани.", "Маяки построила Марта.", "Кто построил маяк?"),
        ("Το πλοίο είναι στο λιμάνι.", "Η Μάρτα έχτισε τους φάρους.", "Ποιανού είναι ο φάρος;"),
        ("Bu gemi ve bir kayık limanda.", "Fenerleri Marta yaptı.", "Fener kimin?"),
        ("السفينة في الميناء.", "بنت مارتا المنارة.", "من بنى منارة؟"),
        ("जहाज़ बंदरगाह में है।", "मार्टा ने मीनारें बनाईं।", "मीनार किसने बनाई?"),
        ("เรือจอดอยู่ที่ท่า", "มาร์ธาสร้างประภาคาร", "ใครสร้างประภาคาร"),
        ("Chiếc phà đậu ở bến cảng.", "Marta đã xây ngọn hải đăng.", "Ai xây hải đăng?"),
        ("渡船停在港口。", "玛尔塔建造了灯塔。", "灯塔是谁建造的？"),
        ("フェリーは港にあります。", "マルタが灯台を建てました。", "灯台を建てたのは誰ですか？"),
        ("배는 항구에 있다.", "마르타가 등대를 지었다.", "등대는 누가 지었나?"),
    ],
    ids=["de", "es", "ru", "el", "tr", "ar", "hi", "th", "vi", "zh", "ja", "ko"],
)
def test_other_languages(kb, other, wanted, question):
    assert context(f"{other}\n\n{wanted}", question, kb)[0] == wanted


def test_thinking_follows_a_name_to_its_section():
    question = "In which town was the director of Salt Road born?"
    bridged = "Ada Quill (1920 to 1999) came from Dunlow."
    assert bridged not in context(FILMS, question, "kb-balanced")
    assert bridged in context(FILMS, question, "kb-thinkingdb")


def test_thinking_follows_both_sides_of_a_comparison():
    found = " ".join(
        context(FILMS, "Which film's director was born first, Salt Road or Winter Ferry?", "kb-thinkingdb")
    )
    assert all(part in found for part in ("1971", "1980", "1920", "1931"))


def test_thinking_chains_relations_to_depth_three():
    chain = [
        "The pump uses the motor.",
        "The motor depends on the battery.",
        "The battery needs the charger.",
    ]
    noise = [f"The pump is inspected in week {number}." for number in range(12)]
    story = "\n\n".join([*noise, *chain, "The charger needs the grid."])
    found = context(story, "What does the pump depend on?", "kb-thinkingdb")
    assert found[:3] == chain
    assert "The charger needs the grid." not in found


@pytest.mark.parametrize(
    ("sentence", "stated"),
    [
        ("Tern uses Skua and Auk.", [("Tern", "uses", "Skua"), ("Tern", "uses", "Auk")]),
        ("Tern uses Skua, which provides heat.", [("Tern", "uses", "Skua"), ("Skua", "provides", "heat")]),
        ("Tern is a pump and supports Auk.", [("Tern", "is a", "pump"), ("Tern", "supports", "Auk")]),
        ("Rust is caused by salt.", [("salt", "causes", "Rust")]),
        ("Tern is part of Auk.", [("Tern", "part of", "Auk")]),
        ("Tern is relevant for docking.", [("Tern", "relevant for", "docking")]),
        ("It depends on Skua.", [("Topic", "depends on", "Skua")]),
        ("Tern does not use Skua.", []),
        ("Tern needs no fuel.", []),
        ("The use of salt is old.", []),
    ],
)
def test_stated_relations(sentence, stated):
    assert [(one.subject, one.kind, one.object) for one in relations(sentence, "Topic")] == stated


def test_dense_finds_by_meaning_and_embeds_the_story_once():
    embedder = SynonymEmbedder(["fare", "ticket"])
    story = "Sheep graze. A ticket costs 14 crowns."
    output, _ = ask(story, "What is the fare?", pinned("kb-dense"), FakeServices(embedder=embedder))
    assert output["context"] == ["A ticket costs 14 crowns."]
    assert output["answer"] == "A ticket costs 14 crowns."
    assert embedder.embedded == ["Sheep graze.", "A ticket costs 14 crowns.", "What is the fare?"]
