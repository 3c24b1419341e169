"""Lets the ingest detector read the story, a few sentences at a time."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalrun.base.errors import TrialError
from evalrun.contracts.services import Services
from evalrun.pipeline.attempts import READ, Plugin, call
from evalrun.pipeline.stages import Query, SeedDetector, Sentence
from evalrun.runtime.log import TrialLog

CHUNK_CHARACTERS = 1200
CHUNK_SENTENCES = 8
CHUNKS_AT_ONCE = 4


def _chunks(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    chunk: list[Sentence] = []
    for sentence in sentences:
        size = len(sentence.text) + sum(len(earlier.text) for earlier in chunk)
        full = len(chunk) == CHUNK_SENTENCES or size > CHUNK_CHARACTERS
        if chunk and (full or sentence.headings != chunk[0].headings):
            yield chunk
            chunk = []
        chunk.append(sentence)
    if chunk:
        yield chunk


async def annotate(
    sentences: Sequence[Sentence], detector: Plugin, services: Services, log: TrialLog
) -> Sequence[Sentence]:
    """The same sentences, with the detector's notes added."""
    name, stage = detector
    if getattr(type(stage), "read", None) is SeedDetector.read:
        return sentences
    annotated = list(sentences)
    chunks = _chunks(sentences)

    async def read_chunks() -> None:
        for chunk in chunks:
            notes, _ = await call(READ, detector, Query("", log, services, passages=chunk))
            if len(notes) != len(chunk):
                raise TrialError(f"{name}.read returned {len(notes)} strings; expected {len(chunk)}, one per passage")
            for sentence, note in zip(chunk, notes, strict=True):
                annotated[sentence.position] = replace(sentence, notes=f"{sentence.notes} {note}".strip())

    try:
        async with asyncio.TaskGroup() as readers:
            for _ in range(CHUNKS_AT_ONCE):
                readers.create_task(read_chunks())
    except* TrialError as failures:
        raise TrialError(f"{name} could not read the story: {failures.exceptions[0]}") from None
    return annotated
