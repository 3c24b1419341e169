"""Splits a story, plain or Markdown, into sentences that keep its own words, and documents into passages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import regex

from evalrun.pipeline.stages import Sentence
from evalrun.records.corpus import Document

MAX_SENTENCE = 700
"""Longer text is taken for a run of sentences that lack their punctuation."""
MAX_PARAGRAPH = 12
"""Sentences further apart than this are no longer each other's context."""
_PIECE = 300
_DENSE_PIECE = 120
_THAI_SENTENCE = 110

_HEADING = regex.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = regex.compile(r"={3,}|-{3,}")
_RULE = regex.compile(r"[-=*_|:+ ]{3,}")
_BULLET = regex.compile(r"(?:[-*+•‣◦]|(?P<number>\d{1,3})[.)])\s+")
_QUOTE_MARK = regex.compile(r"^(?:>\s?)+")

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー、。，：；！？"
_WRAP_IN_CJK = regex.compile(rf"(?<=[{_CJK}])\n(?=[{_CJK}])")
_DENSE = regex.compile(rf"[{_CJK}]{{3}}")
_THAI_GAP = regex.compile(r"(?<=\p{Thai})(?<![ๆฯ\d])\s(?=\p{Thai})(?![ๆฯ\d]|และ|หรือ|ซึ่ง|ที่|ของ)")
_END = regex.compile(
    r"(?P<wide>[。！？｡।॥]++|(?<=\p{Han})[!?]++|(?<!\d)．)(?P<closed>[”’」』）)]*+)"
    r"|(?P<mark>(?<![.!?…؟۔։።\u037e])[.!?…؟۔։።\u037e]++|(?<=\p{Greek});)"
    r"""["'”’“»«)\]*_]*+(?:\[[\w ]{1,20}\]|[¹²³⁰⁴-⁹])*+(?=\s)"""
)
_LAST_WORD = regex.compile(r"(?r)[\w.]*$")
_NEXT_WORD = regex.compile(r"""\s+["'“‘„«»¿¡(\[*_`]*(\w*\.?)""")
_INITIALS = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}\p{M}*|[\p{L}--\p{Han}]\p{M}*", regex.V1)

PASSAGE_CHARACTERS = 1000
SHORTEST_WHOLE_PARAGRAPH = 500
"""A passage this long ends with its paragraph."""
PASSAGES_IN_CONTEXT = 12
"""Passages further apart than this no longer lend each other their words."""


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


_TITLES = _listed(
    "mr mrs ms mx dr drs prof st mt ft gen col lt sgt capt cpt cmdr adm maj gov sen rep rev hon pres fr "
    "sr sra srta dra mme mlle messrs vs v cf e.g i.e viz approx ca bzw vgl hr z.b sog doç ул св проф डॉ"
)
_ABBREVIATIONS = _listed(
    "etc inc ltd co corp bros jr no nos nr vol pp fig figs eq ch sec art op al ave blvd rd dept est ed "
    "jan feb mar apr jun jul aug sep sept oct nov dec ph.d lit pron feat usw mio mrd jh ee uu гг вв млн "
    "млрд тыс"
)
_OPENERS = _listed(
    "The A An It Its He She They We I His Her Their This That These Those There In On At As After When But "
    "However Who What Which Where Why How Is Does Answer Reply"
)
_GERMAN_ORDINAL_NOUN = regex.compile(
    r"Jahrhundert|Januar$|Februar$|März|April|Mai$|Juni|Juli$|August|September|Oktober|November|Dezember"
)
_GERMAN_ARTICLE = regex.compile(r"(?ri)\b(?:am|im|vom|zum|zur|de[mnrs]|die|das) \d+$")


def _full_stop_ends_sentence(text: str, stop: int, following: str) -> bool:
    before = text[max(0, stop - 24) : stop]
    last = _LAST_WORD.search(before)
    word = last[0] if last else ""
    if word.isdecimal():
        is_ordinal = _GERMAN_ARTICLE.search(before) or _GERMAN_ORDINAL_NOUN.match(following)
        return len(word) > 2 or not is_ordinal or following in _OPENERS
    if word.lower() in _TITLES and word != "ms":
        return False
    if word.lower() in _ABBREVIATIONS:
        return following in _OPENERS or (word.islower() and following[:1].isupper())
    if _INITIALS.fullmatch(word) and not before[: -len(word)].endswith(("'", "’", "°", "/")):
        return following in _OPENERS
    return True


def _ends_sentence(text: str, end: "regex.Match[str]") -> bool:
    if end["wide"]:
        # Japanese carries on after a quotation: 「…。」と言った。
        return not (end["closed"] and text.startswith(("と", "って"), end.end()))
    upcoming = _NEXT_WORD.match(text, end.end())
    following = upcoming[1] if upcoming else ""
    if end["mark"] != ".":
        return not following[:1].islower()
    if following[:1].islower():
        # Text typed all in lower case still has sentences, but "approx. ten" is not two.
        last = _LAST_WORD.search(text[max(0, end.start() - 24) : end.start()])
        if not last or len(last[0]) < 5 or "." in last[0] or end[0] != ".":
            return False
    return _full_stop_ends_sentence(text, end.start(), following)


def _thai_sentences(text: str) -> Iterator[str]:
    """Thai parts both sentences and clauses with a space, so only length can tell them apart."""
    start = 0
    for gap in _THAI_GAP.finditer(text):
        if gap.start() - start >= _THAI_SENTENCE and len(text) - gap.end() >= _THAI_SENTENCE // 3:
            yield text[start : gap.start()]
            start = gap.end()
    yield text[start:]


def _pieces(text: str) -> Iterator[str]:
    """Cuts a text that is too long for a sentence, at punctuation or a space where it can."""
    size = _DENSE_PIECE if not text.isascii() and _DENSE.search(text, 0, 40) else _PIECE
    start = 0
    if len(text) > MAX_SENTENCE * size // _PIECE:
        while len(text) - start > size:
            cuts = (text.rfind(mark, start + size // 3, start + size) for mark in ("; ", *"\n；，、", ", ", " "))
            cut = next((place + 1 for place in cuts if place >= 0), start + size)
            yield text[start:cut]
            start = cut
    yield text[start:]


def split_sentences(text: str) -> list[str]:
    """The sentences of one paragraph, each on one line."""
    is_ascii = text.isascii()
    text = text if is_ascii else _WRAP_IN_CJK.sub("", text)
    cuts = [0, *(end.end() for end in _END.finditer(text) if _ends_sentence(text, end)), len(text)]
    parts = [text[start:end].strip() for start, end in pairwise(cuts)]
    if not is_ascii:
        parts = [sentence for part in parts for sentence in _thai_sentences(part)]
    lines = (" ".join(piece.split()) for part in parts for piece in _pieces(part))
    return list(filter(None, lines))


@dataclass
class _Reader:
    """Walks Markdown line by line. List items, table rows and lines of code each end a sentence."""

    sentences: list[Sentence] = field(default_factory=list)
    headings: dict[int, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    paragraph: int = 0
    paragraph_start: int = 0
    section_start: int = 0
    table_header: str = ""
    in_list: bool = False
    in_code: bool = False

    def add(self, text: str, notes: str = "") -> None:
        headings = tuple(self.headings.values())
        for sentence in split_sentences(text):
            if len(self.sentences) - self.paragraph_start == MAX_PARAGRAPH:
                self.next_paragraph()
            self.sentences.append(Sentence(sentence, headings, self.paragraph, len(self.sentences), notes))

    def next_paragraph(self) -> None:
        self.paragraph += len(self.sentences) > self.paragraph_start
        self.paragraph_start = len(self.sentences)

    def flush(self) -> None:
        if self.lines:
            self.add("\n".join(self.lines))
            self.lines.clear()

    def end_block(self) -> None:
        self.flush()
        self.next_paragraph()
        self.table_header, self.in_list = "", False

    def end_section(self, level: int) -> None:
        self.end_block()
        closed = [self.headings.pop(depth) for depth in list(self.headings) if depth >= level]
        if closed and len(self.sentences) == self.section_start:
            # With no sentence to lend its words to, a heading would be lost.
            self.add(closed[-1])
            self.next_paragraph()
        self.section_start = len(self.sentences)

    def heading(self, level: int, title: str) -> None:
        self.end_section(level)
        if len(title) > _PIECE:
            self.add(title)
        else:
            self.headings[level] = title

    def starts_item(self, bullet: "regex.Match[str]") -> bool:
        """A wrapped line may happen to begin with "12." too."""
        return bullet["number"] in (None, "1") or self.in_list or not self.lines

    def read(self, raw: str) -> None:
        line = _QUOTE_MARK.sub("", raw.strip())
        if line.startswith(("```", "~~~")) and line[:3] not in line.lstrip("`~"):
            self.end_block()
            self.in_code = not self.in_code
        elif not line:
            self.end_block()
        elif self.in_code:
            self.add(line)
        elif heading := _HEADING.match(raw):
            title = heading[2].strip()
            self.heading(len(heading[1]), title.rstrip("#")[:-1] if title.rstrip("#").endswith(" ") else title)
        elif len(self.lines) == 1 and _UNDERLINE.fullmatch(line) and not self.lines[0].endswith("."):
            self.heading(1 if line[0] == "=" else 2, self.lines.pop())
        elif _RULE.fullmatch(line):
            self.flush()
        elif line.startswith("|") or " | " in line or line.count("\t") > 1:
            self.flush()
            self.add(line, self.table_header)
            self.table_header = self.table_header or line[:_PIECE]
        elif (bullet := _BULLET.match(line)) and self.starts_item(bullet):
            self.flush()
            self.in_list = True
            self.lines.append(line[bullet.end() :])
        else:
            self.lines.append(line)


def split_story(story: str) -> list[Sentence]:
    reader = _Reader()
    for line in story.splitlines():
        reader.read(line)
    reader.end_section(1)
    return reader.sentences


def split_documents(documents: Iterable[Document]) -> list[Sentence]:
    """Each passage has one sentence a line. Those of one document stand as a story's paragraph does."""
    passages: list[Sentence] = []
    stretch = -1
    for document in documents:
        for number, run in enumerate(_runs(split_story(document.text))):
            stretch += number % PASSAGES_IN_CONTEXT == 0
            passages.append(
                Sentence(
                    text="\n".join(sentence.text for sentence in run),
                    headings=_headings(document, run[0]),
                    paragraph=stretch,
                    position=len(passages),
                    notes=" ".join(dict.fromkeys(sentence.notes for sentence in run if sentence.notes)),
                    document=document.id,
                )
            )
    return passages


def _headings(document: Document, sentence: Sentence) -> tuple[str, ...]:
    is_repeated = any(heading.casefold() == document.title.casefold() for heading in sentence.headings)
    return sentence.headings if is_repeated or not document.title else (document.title, *sentence.headings)


def _runs(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    """The sentences of each passage."""
    for _, section in groupby(sentences, lambda sentence: sentence.headings):
        run: list[Sentence] = []
        size = 0
        for sentence in section:
            at_break = size >= SHORTEST_WHOLE_PARAGRAPH and sentence.paragraph != run[-1].paragraph
            if at_break or (run and size + len(sentence.text) > PASSAGE_CHARACTERS):
                yield run
                run, size = [], 0
            run.append(sentence)
            size += len(sentence.text)
        yield run


def sentences_of(passages: Sequence[Sentence]) -> Sequence[Sentence]:
    """A story's passages are sentences already. A document's become a paragraph each."""
    if all(passage.document is None for passage in passages):
        return passages
    sentences: list[Sentence] = []
    for paragraph, passage in enumerate(passages):
        for line in passage.text.split("\n"):
            notes = passage.notes if "|" in line else ""
            sentences.append(Sentence(line, passage.headings, paragraph, len(sentences), notes))
    return sentences
