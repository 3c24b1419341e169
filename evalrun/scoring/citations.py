"""Finds an answer's citation markers and its list of sources, and the passages that they name."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from evalrun.base.patterns import pattern
from evalrun.scoring.folding import occurrences
from evalrun.scoring.numbers import citations as numbered_markers
from evalrun.scoring.vocabulary import FUNCTION_WORDS

# All patterns read the answer in lower case.
_NOUN = r"(?:sources?|src|ref(?:erence)?s?|citations?|cite|doc(?:ument)?s?|passages?|chunks?|context|id)"
_HEADING = r"(?:sources?|references?|citations?|bibliography|further reading|quellen?|fuentes?|来源|参考(?:资料|文献)?)"
_URL = r"https?://[^\s<>]{0,2000}[^\s<>.,;:!?)\]]"
_ADDRESS = r"(?:[^()\n]|\([^()\n]{0,200}\)){0,2000}+"
_TAG = "(?:cite|citation|source|ref)"
_FORMS = (
    # [Timetable](https://…), perhaps in round brackets of its own
    rf"(?P<aside>\()?!?\[(?P<label>\[?[^\[\]\n]{{0,200}}\]?)\]\((?P<address>{_ADDRESS})\)(?(aside)\))",
    r"(?:<sup>)?<a [^<>]{0,200}?href=[\"'](?P<href>[^\"'<>]{1,2000}+)[^<>]{0,200}+>(?P<anchor>[^<>\n]{0,200}+)</a>"
    r"(?:</sup>)?",
    # <cite id="2"/>, or the first tag of <cite id="2">the words that it supports</cite>
    rf"<{_TAG} (?:id|index)=[\"']?(?P<tag_id>[^\"'<>]{{1,300}}?)(?:[\"'][^<>]{{0,300}}+| ?/)?>",
    rf"(?P<closing_tag></{_TAG}>)",
    # LaTeX's \citep[p. 3]{holm2019}
    r"\\cite[a-z]{0,6}\*?(?:\[[^\[\]\n]{0,100}\]){0,2}\{(?P<latex>[^{}\n]{1,300})\}",
    r"\\\[(?P<escaped>\d\d?)\\\]",
    r"\[\[?(?P<square>[^\[\]\n]{1,300})\]\]?",
    r"【(?P<wide>[^【】\n]{1,300})】",
    r"\((?P<round>[^()\[\n]{1,300})\)",
    rf"<(?P<tag>sup|{_TAG})>\[?(?P<tagged>[^<>\]\n]{{1,300}})\]?</(?P=tag)>",
    # RAGFlow's ##0$$
    r"##(?P<from_zero>\d{1,3})\$\$",
    # seven², but not m²
    r"(?:(?<=[a-z]{3})|(?<=[.,]))(?P<raised>[¹²³⁴-⁹][⁰¹²³⁴-⁹]?)",
    rf"<?(?P<url>{_URL})>?",
    # passages 1 and 3
    r"\b(?:passage|source|document)s? (?P<prose>\d\d?(?:(?:,|,? and| &) (?:passage )?\d\d?){0,9})\b(?![.,]\d)",
    # "Source: …", after a sentence on its line
    rf"(?<=[.!?\]] )[*_]{{0,2}}{_HEADING}[*_]{{0,2}}: ?(?P<trailing>(?:[^.\n]|\.(?=\S| \d)){{1,300}}+)",
)
_MARKER = pattern("|".join(_FORMS))
# The groups that hold nothing but what is cited.
_SURE_GROUPS = ("round", "wide", "tagged", "tag_id", "latex", "escaped", "prose", "trailing")
_REST_OF_ELEMENT = pattern(rf"(?P<content>[^<>\n]{{0,300}}+)</{_TAG}>")
# Every marker and list has one of these, and they are far quicker to look for.
_CUES: tuple[str, ...] = (*"[(【<¹²³⁴⁵⁶⁷⁸⁹", "##", "http", "source", "passage", "document", "reference", "citation")
_CUES += ("\\cite", "bibliography", "further reading", "quelle", "fuente", "来源", "参考")
# A marker starts at its cue, or at up to two of these before it.
_BEFORE_A_CUE = "!\\*_"
_LIST_HEADING = pattern(rf"[\W_]{{0,12}}{_HEADING}(?: used| cited| consulted)?[\s*_]*(?:[:：](?P<entries>.*)|$)")
_ENTRY = pattern(r"\s*(?:[-*•+]\s+)?(?:\[\^?(?P<number>[^\[\]]{1,40})\](?!\()|(?P<ordinal>\d{1,3})[.)]\s)?")
_LONGEST_PLAIN_ENTRY = 12
_ATTRIBUTION = pattern(
    r"\b(?:according to|based on|per|see(?: also)?|(?:as )?(?:stated|mentioned|described|noted|shown|explained) in"
    r"|for (?:more|further)(?: \w+)?,? (?:see|visit)|(?:read|learn) more(?: at| in)?):? (?:the )?$"
)
_LONGEST_ATTRIBUTION = 50
_LAST_WORD = pattern(r"([^\W\d]+) $")
_WORD_FOLLOWS = pattern(r" [^\W\d]")
_PREFIX = pattern(rf"(?:see (?:also )?)?{_NOUN}(?:[ _]id)?(?: ?[:=#] ?|[ ._-]{{0,2}}(?=\d))|\^|^@(?=\w)")
_SEPARATOR = pattern(r"[,;|]| and | & ")
_LOCATOR = pattern(r"(?:pp?|pages?|sec|section|§|lines?|para|paragraph)\.? ?[\d.–-]+|(?:19|20)\d\d")
_AUTHOR_AND_YEAR = pattern(r"[^\d,]{2,40}(?: et al\.?,?| & \w+,) (?:19|20)\d\d[a-z]?")
_RANGE = pattern(r"(\d{1,3}) ?[-–] ?(\d{1,3})")
_LONGEST_RANGE = 30
_NUMBER = pattern(r"[0-9]{1,3}")
_NUMBERED = pattern(r"[a-z]?(?P<number>[0-9]{1,3})")
# OpenAI's 【4:0†source】
_FILE_SEARCH = pattern(r"(?:\d+:(?P<from_zero>\d{1,3})|(?P<from_one>\d{1,3}))†.*")
_FILE_OR_URL = pattern(rf"\S+\.(?:md|pdf|txt|html?|docx?|xlsx?|pptx?|csv|json|rst)(?:#\S*)?|{_URL}")
_LIKE_AN_ID = pattern(r"(?=\S*[a-z])(?=\S*[\d_/#-])[\w./#:-]+")
_RAISED_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


class Marker(NamedTuple):
    start: int
    end: int
    labels: tuple[str, ...] = ()
    """One for each source that it cites: a number or a name, in lower case. A list of sources has none."""


class Citations:
    """The markers of one answer. `names` gives, for each passage, what it may be called, such as its id."""

    def __init__(self, answer: str, names: Callable[[], Sequence[Sequence[str]]] = list) -> None:
        self._get_names = names
        # "İ" is the one letter that would grow, and so shift every place after it.
        self._text = answer.replace("İ", "I").replace("［", "[").replace("］", "]").lower()
        self._entries: dict[str, str] = {}
        """The list of sources: the text of each entry, by its number."""
        self._labels_of_open_tag: tuple[str, ...] = ()
        self.markers: list[Marker] = []
        self._openings = _openings(self._text)
        if self._openings:
            self._read_lines()

    def passages_cited(self, label: str) -> list[int]:
        """Their positions, from 0. Several passages may be of one document, and none is for an invented source."""
        if named := self._named_in(self._entries.get(label, "")):
            return named
        number = self._numbered_labels.get(label)
        if number is None or self._cites_ids:
            return self._named(label) or self._named(number or "")
        position = int(number) if self._counts_from_zero else int(number) - 1
        return [position] if position < len(self._names) else []

    @cached_property
    def _names(self) -> Sequence[Sequence[str]]:
        return self._get_names()

    @cached_property
    def _numbered_labels(self) -> dict[str, str]:
        """Such as "2", "source 2" and "s2", each with its number."""
        numbers = {}
        for marker in self.markers:
            for label in marker.labels:
                if numbered := _NUMBERED.fullmatch(_PREFIX.sub("", label, count=1)):
                    numbers[label] = numbered["number"]
        return numbers

    @cached_property
    def _cites_ids(self) -> bool:
        """[2] is a position unless every such number is an id. [doc2] is an id wherever ids have that shape."""
        labels = self._numbered_labels
        shapes = {label.removesuffix(number) for label, number in labels.items()} - {""}
        if any(name.rstrip("0123456789") in shapes for name in self._positions):
            return True
        return all(number in self._positions for number in labels.values())

    @cached_property
    def _counts_from_zero(self) -> bool:
        return any(int(number) == 0 for number in self._numbered_labels.values())

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        """By each name, and by a file's name without its folder or its ending."""
        positions: dict[str, list[int]] = {}
        for position, names in enumerate(self._names):
            spellings = set()
            for name in map(str.lower, names):
                file = name.partition("#")[0].rpartition("/")[2]
                spellings |= {name, file, file.rpartition(".")[0]}
            for spelling in spellings - {""}:
                positions.setdefault(spelling, []).append(position)
        return positions

    def _named(self, name: str) -> list[int]:
        if name in self._positions:
            return self._positions[name]
        path = name.partition("#")[0].rstrip("/")
        if "://" in path and path not in self._positions:
            path = path.rpartition("/")[2]
        return self._positions.get(path, [])

    def _named_in(self, entry: str) -> list[int]:
        """The passages that an entry of the list of sources names."""
        for name in (entry, *_SEPARATOR.split(entry), *re.split(r"[\s()\[\]<>,]+", entry)):
            name = name.strip(" .:*_\"'")
            if not name.isdigit() and (named := self._named(name)):
                return named
        return []

    def _read_lines(self) -> None:
        end, in_list, is_set_apart = -1, False, False
        cited: set[str] = set()
        for line in self._text.split("\n"):
            start, end = end + 1, end + 1 + len(line)
            openings = self._openings[bisect_left(self._openings, start) : bisect_left(self._openings, end)]
            if not (in_list or openings):
                is_set_apart = not line.strip()
                continue
            entry = _ENTRY.match(line)
            assert entry, "every part of the pattern is optional"
            is_sentence = line.rstrip().endswith((".", "!", "。"))
            is_entry = bool(entry[0].strip()) or (not is_sentence and len(line.split()) <= _LONGEST_PLAIN_ENTRY)
            in_list = bool(_LIST_HEADING.match(line)) or (in_list and is_entry)
            # Such as "[1] Timetable", under a sentence that cites [1].
            is_footnote = entry["number"] in cited and (is_set_apart or not is_sentence)
            is_definition = entry["number"] is not None and line.startswith(":", entry.end())
            is_set_apart = in_list or is_footnote or is_definition
            if is_set_apart:
                self.markers.append(Marker(start, end))
                if number := entry["number"] or entry["ordinal"]:
                    self._entries[number] = line[entry.end() :]
            else:
                for marker in self._markers_in(openings, start, end):
                    self.markers.append(marker)
                    cited.update(marker.labels)

    def _markers_in(self, openings: Sequence[int], start: int, end: int) -> Iterator[Marker]:
        for opening in openings:
            found = _MARKER.match(self._text, opening, end) if opening >= start else None
            if found is None:
                continue
            if found["round"] and not self._is_an_aside_that_cites(found):
                start = found.start("round")  # It may still hold a marker.
                continue
            marker = self._as_marker(found, self._text[max(start, opening - _LONGEST_ATTRIBUTION) : opening])
            if marker.labels:
                yield marker
            start = max(found.end(), marker.end)

    def _as_marker(self, found: re.Match[str], before: str) -> Marker:
        """It takes in such words before it as "according to", and leaves those that the sentence needs."""
        if found["tag_id"] or found["closing_tag"]:
            return self._as_tag(found)
        start, end = found.span()
        attribution = _ATTRIBUTION.search(before)
        if attribution:
            start -= len(attribution[0])
        elif found["prose"]:
            start = found.start("prose")
        label, address = found.group("anchor", "href") if found["href"] else found.group("label", "address")
        if address is None and not found["url"]:
            return Marker(start, end, self._labels_of(found))
        is_in_sentence = not attribution and self._is_part_of_sentence(found, before)
        if url := found["url"]:
            is_content = is_in_sentence and not self._named(url)
            return Marker(start, end, () if is_content else (url,))
        labels = self._labels_of_link(label, address)
        if not is_in_sentence or self._labels_in(label.strip("[]"), sure=False):
            return Marker(start, end, labels)
        if found["href"]:
            return Marker(start, found.start("anchor"), labels)
        return Marker(found.end("label"), end, labels)

    def _as_tag(self, found: re.Match[str]) -> Marker:
        """Both tags around a claim cite its source. Around the source's own name, the whole element is the marker."""
        if found["closing_tag"]:
            labels, self._labels_of_open_tag = self._labels_of_open_tag, ()
            return Marker(*found.span(), labels)
        labels = self._labels_of(found)
        if found[0].endswith("/>"):
            return Marker(*found.span(), labels)
        rest = _REST_OF_ELEMENT.match(self._text, found.end())
        if rest and (self._named(rest["content"]) or rest["content"].strip("[]") in labels):
            return Marker(found.start(), rest.end(), labels)
        self._labels_of_open_tag = labels
        return Marker(*found.span(), labels)

    def _is_part_of_sentence(self, link: re.Match[str], before: str) -> bool:
        """Whether the link is a sentence's subject, or goes on from such words as "The fare is"."""
        if link["aside"]:
            return False
        opens_a_line = self._text[link.start() - 1 : link.start()] in ("", "\n")
        if opens_a_line and _WORD_FOLLOWS.match(self._text, link.end()):
            return True
        last_word = _LAST_WORD.search(before)
        return last_word is not None and last_word[1] in FUNCTION_WORDS

    def _labels_of_link(self, label: str, address: str) -> tuple[str, ...]:
        address, label = address.strip().partition(" ")[0], label.strip("[] ")
        if self._named(address):
            return (address,)
        return self._labels_in(label, sure=False) or (address,)

    def _labels_of(self, found: re.Match[str]) -> tuple[str, ...]:
        if found["from_zero"]:
            return (str(int(found["from_zero"]) + 1),)
        if found["raised"]:
            return (found["raised"].translate(_RAISED_DIGITS),)
        if inner := found["square"]:
            is_data = _NUMBER.match(inner) and found.start() in self._lists_of_numbers
            return () if is_data else self._labels_in(inner, sure=bool(_PREFIX.match(inner)))
        inner = next(filter(None, found.group(*_SURE_GROUPS)))
        return self._labels_in(inner, sure=True)

    def _is_an_aside_that_cites(self, found: re.Match[str]) -> bool:
        inner = found["round"]
        if _NUMBER.fullmatch(inner):
            ends_sentence = self._text[found.end() : found.end() + 1] in ("", ".", "\n")
            return ends_sentence and 0 < int(inner) <= len(self._names)
        first = _SEPARATOR.split(inner)[0]
        is_a_name = not first.isdigit() and (self._named(inner) or self._named(first) or _FILE_OR_URL.match(first))
        return bool(is_a_name or _PREFIX.match(inner) or _AUTHOR_AND_YEAR.fullmatch(inner))

    @cached_property
    def _lists_of_numbers(self) -> set[int]:
        """Where a list starts that is itself the answer, as in "the roots are [1, 2]"."""
        lists = {found.start() for found in re.finditer(r"\[\d{1,3}(?:, ?\d{1,3})+\]", self._text)}
        return lists.difference(start for start, _ in numbered_markers(self._text))

    def _labels_in(self, inner: str, *, sure: bool) -> tuple[str, ...]:
        """Empty for brackets that hold something else, such as [sic], unless it is `sure` that they cite."""
        inner = inner.strip(" ^*_")
        if self._named(whole := _PREFIX.sub("", inner, count=1)) and not whole.isdigit():
            return (whole,)
        if _AUTHOR_AND_YEAR.fullmatch(inner):
            return (inner,)
        if searched := _FILE_SEARCH.fullmatch(inner):
            file = inner.partition("†")[2]
            if self._named(file):
                return (file,)
            return (searched["from_one"] or str(int(searched["from_zero"]) + 1),)
        labels: list[str] = []
        for part in _SEPARATOR.split(inner):
            part = part.strip(" ^[]\"'")
            name = part if self._named(part) else _PREFIX.sub("", part, count=1)
            if not name or (_LOCATOR.fullmatch(name) and not self._named(name)):
                continue
            if not self._named(name) and (span := _RANGE.fullmatch(name)):
                labels += map(str, range(int(span[1]), int(span[2]) + 1)[:_LONGEST_RANGE])
            elif _NUMBER.fullmatch(name):
                labels.append(part)
            elif sure or self._named(name) or _FILE_OR_URL.fullmatch(name) or _LIKE_AN_ID.fullmatch(name):
                labels.append(name)
            else:
                return ()
        return tuple(labels)


def _openings(text: str) -> list[int]:
    """The places at which a marker may start, in order."""
    places: set[int] = set()
    for cue in _CUES:
        if cue in text:
            for place in occurrences(cue, text):
                lead = text[max(0, place - 2) : place]
                places.update(range(place - len(lead) + len(lead.rstrip(_BEFORE_A_CUE)), place + 1))
    return sorted(places)
