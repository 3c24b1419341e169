"""Closed classes of words, without accents. They are general grammar, and come from no set of answers."""


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def numbered(first: int, step: int, listed: str) -> dict[str, int]:
    """Each group of spellings, which commas part, stands for the next number."""
    groups = enumerate(listed.split(","))
    return {spelling: first + step * index for index, group in groups for spelling in group.split()}


CARDINALS = numbered(
    0,
    1,
    """zero, one, two twice zwei deux, three drei trois, four vier quatre cuatro, five funf cinq cinco, six sechs seis,
    seven sieben siete, eight acht huit ocho, nine neun neuf nueve, ten zehn dix diez, eleven, twelve zwolf douze doce,
    thirteen, fourteen vierzehn quatorze catorce, fifteen, sixteen, seventeen, eighteen, nineteen""",
) | numbered(20, 10, "twenty zwanzig, thirty dreissig trente treinta, forty, fifty, sixty, seventy, eighty, ninety")
FUNCTION_WORDS = words(
    """a an the and or of in on at to for from by with as into onto about is are was were be been being am it its this
    that these those there their they them he she his her him we our us you your i me my who whom whose which what when
    where why how do does did has have had will would can could shall should may might must s t d ll re ve also so such
    than then if but any some each very just please via per same
    der die das den dem des ein eine einen einem einer und oder von vom zu zum zur im ist sind mit fur auf sie es
    le la les l un une du de et ou est sont au aux en dans el los las y o del una por con il di da
    в на и или с это في من على الى او و هي هو 是 的 在 和 或"""
)
NEGATIONS = words(
    """not no never neither nor non without none nothing unable nicht kein keine keinen keiner nie ohne pas jamais
    aucun aucune sans nunca nao niet geen не нет без ليس ليست لا لم لن غير 不"""
)
AUXILIARIES = words("is are was were do does did can could will may has have")
OR = words("or oder ou или او 或")
AND = words("and & und et y и و 和")
HEDGES = words("maybe perhaps possibly either might guess guesses vielleicht peut quizas")
FALLS = words("fell fall fallen decreased decrease declined decline dropped drop down shrank reduced reduction loss")
RISES = words("rose rise risen increased increase grew grown growth up raised improved")
DISCOURSE_WORDS = words(
    """according based provided document documents text passage passages context source sources id information mention
    mentions mentioned however additionally therefore furthermore moreover overall note important specific specifically
    including include includes example instance while other more well like one yes no not sorry sure hello hi thanks"""
)
"""They frame a claim, and are no part of it."""
TITLES = words("mr mrs ms miss dr prof professor sir dame president senator jr sr inc ltd llc gmbh corp herr frau")
RANKS = words("doctor lord lady general captain judge justice saint st king queen")
"""Titles that may also be half of a name, as in General Electric."""
OPPOSITES = tuple(
    (words(one), words(other))
    for one, other in (
        ("before earlier prior", "after later"),
        ("more over above exceeding", "less fewer under below"),
        ("minimum least", "maximum most"),
        ("increase higher rise", "decrease lower fall reduce"),
        ("enable on activate", "disable off deactivate"),
        ("include", "exclude"),
        ("allow permit", "forbid forbidden prohibit"),
        ("accept approve", "reject deny"),
        ("open", "close"),
        ("left", "right"),
        ("north northern", "south southern"),
        ("east eastern", "west western"),
        ("inside internal", "outside external"),
        ("upper top", "lower bottom"),
        ("business", "calendar"),
        ("bc", "ad"),
    )
)
SAME_WORDS = {
    "usa": "us",
    "&": "and",
    "working": "business",
    "bce": "bc",
    "ce": "ad",
    "saint": "st",
    "street": "st",
    "mount": "mt",
    "avenue": "ave",
    "road": "rd",
    "doctor": "dr",
    "children": "child",
    "men": "man",
    "women": "woman",
    "feet": "foot",
    "teeth": "tooth",
    "mice": "mouse",
    "geese": "goose",
    "paid": "pay",
    "sent": "send",
}
NICKNAMES = {
    short: full
    for full, shorts in {
        "william": "bill billy",
        "robert": "bob bobby",
        "richard": "dick rick",
        "james": "jim jimmy",
        "john": "jack johnny",
        "joseph": "joe",
        "michael": "mike mick",
        "thomas": "tom tommy",
        "anthony": "tony",
        "edward": "ted eddie",
        "charles": "charlie chuck",
        "david": "dave",
        "stephen": "steve",
        "andrew": "andy",
        "nicholas": "nick",
        "elizabeth": "liz beth betty",
        "margaret": "maggie peggy",
        "katherine": "kate katie kathleen",
    }.items()
    for short in shorts.split()
}
