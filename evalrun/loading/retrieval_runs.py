"""Reads a retrieval run as TREC and BEIR save one, as the lines of recorded outputs."""

import math
import re
from collections import defaultdict

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.loading.json_text import parse_json

Scores = dict[str, dict[str, float]]
"""By query, the score of each document."""

_TREC_LINE = re.compile(r'\s*[^\s{\["]\S*[ \t]+(?:Q0|0)[ \t]+\S+[ \t]+\d+[ \t]+[-+.\d]\S*(?:[ \t]+\S+)?[ \t]*(?:\n|$)')
_BEIR_START = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{\s*(?:\}|"[^"]*"\s*:\s*-?\d)')


def read_retrieval_run(text: str, name: str) -> list[tuple[str, Json]] | None:
    """None for a file of another kind. Raises UsageError."""
    scores = None
    if _TREC_LINE.match(text):
        scores = _trec_scores(text, name)
    elif _BEIR_START.match(text):
        scores = _beir_scores(text, name)
    if scores is None:
        return None
    return [(f'{name}: query "{query}"', {"id": query, "context": _ranked(hits)}) for query, hits in scores.items()]


def _ranked(hits: dict[str, float]) -> list[Json]:
    """As trec_eval ranks them, which BEIR uses too: by score, then by id downwards, whatever rank a line states."""
    order = sorted(hits, key=lambda document: (hits[document], document), reverse=True)
    return [{"id": document, "score": hits[document]} for document in order]


def _trec_scores(text: str, name: str) -> Scores:
    scores: Scores = defaultdict(dict)
    for number, line in enumerate(text.split("\n"), start=1):
        fields = line.split()
        if not fields:
            continue
        if len(fields) not in (5, 6) or not _is_score(fields[4]):
            raise UsageError(f"{name}: line {number}: is not a TREC run's query, Q0, document, rank, score and tag.")
        query, _, document, _, score, *_ = fields
        if document in scores[query]:
            raise UsageError(f'{name}: line {number}: query "{query}" has "{document}" twice. Keep one run a file.')
        scores[query][document] = float(score)
    return scores


def _is_score(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _beir_scores(text: str, name: str) -> Scores | None:
    try:
        run: Json = parse_json(text, name)
    except UsageError:
        return None  # JSON Lines may start so too.
    # Lines may be kept by id too, each with its answer.
    if not all(isinstance(hits, dict) and "answer" not in hits and "context" not in hits for hits in run.values()):
        return None
    for query, hits in run.items():
        for document, score in hits.items():
            if not isinstance(score, int | float):
                raise UsageError(f'{name}: query "{query}": the score of "{document}" is no number. Give one.')
    return run
