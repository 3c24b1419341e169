"""Cuts documents into passages of a few sentences."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from evalrun.pipeline.stages import Sentence
from evalrun.pipeline.text.sentences import split_story
from evalrun.records.corpus import Document

PASSAGE_CHARACTERS = 1000
SHORTEST_WHOLE_PARAGRAPH = 500
"""A passage this long ends with its paragraph."""
PASSAGES_IN_CONTEXT = 12
"""Passages further apart than this no longer lend each other their words."""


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
