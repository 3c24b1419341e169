"""A BEIR folder: corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."""

import re
from collections import defaultdict
from pathlib import Path

from pydantic import Field

from evalrun.base.errors import UsageError, listing, unknown
from evalrun.base.limits import MAX_FILE_BYTES
from evalrun.base.schema import FreeObject, Name, OpenModel, Text
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.source import Source
from evalrun.loading.decoding import Warn, read_text, shown
from evalrun.loading.documents import read_records
from evalrun.loading.validation import validated

_GRADE = re.compile(r"-?\d{1,9}(\.\d+)?")


class _Query(OpenModel):
    id: Name = Field(alias="_id")
    text: Text
    metadata: FreeObject | None = None


def read_beir(source: Source) -> NewSuite | None:
    folder, warn = source.path, source.warn
    if not (folder / "qrels").is_dir():
        if source.split:
            raise UsageError(f"--split is for a BEIR folder, and {source.name} holds no folder qrels. Leave it out.")
        return None
    file = _judgements_file(folder, source.split)
    grades = _read_judgements(file, warn)
    suite = NewSuite(f"BEIR, split {file.stem}")
    suite.keys["ignoreSelfHits"] = True
    suite.keys["oracles"] = [{"type": "document-recall", "config": {"need": "any"}}]
    suite.keys["metrics"] = ["contextPassRate", "ndcg@10", "recall@10", "mrr"]
    problems: list[str] = []
    for place, record in read_records(folder / "queries.jsonl", None, problems, warn):
        query = validated(_Query, record, place)
        # The queries of every split share this file.
        if (documents := grades.pop(query.id, None)) is None:
            continue
        if max(documents.values()) > 0:
            case = {"id": query.id, "input": query.text, "metadata": query.metadata}
            suite.add_case(case | {"expected": {"documents": documents}}, place)
        else:
            suite.lose("a query with no relevant document", place)
    if problems:
        raise UsageError(*problems)
    for query_id in grades:
        suite.lose("judgements of a query that queries.jsonl lacks", f'"{query_id}"')

    corpus = folder / "corpus.jsonl"
    if not corpus.is_file():
        suite.lose("the corpus, which is missing", shown(corpus))
    elif corpus.stat().st_size > MAX_FILE_BYTES:
        suite.lose(f"the corpus, which is over the limit of {MAX_FILE_BYTES >> 20} MB a file", shown(corpus))
    else:
        suite.documents_file = corpus
    return suite


def _judgements_file(folder: Path, split: str | None) -> Path:
    files = {file.stem: file for file in sorted((folder / "qrels").glob("*.tsv"))}
    if not files:
        raise UsageError(f"{shown(folder / 'qrels')}: holds no .tsv file of judgements. Add one, such as test.tsv.")
    if split is None and len(files) > 1 and "test" not in files:
        raise UsageError(f"{shown(folder)}: has the splits {listing(files)}. Choose one with --split.")
    chosen = split or ("test" if "test" in files else next(iter(files)))
    if chosen not in files:
        raise UsageError(f"--split: {unknown('split', chosen, files)}")
    return files[chosen]


def _read_judgements(file: Path, warn: Warn) -> dict[str, dict[str, float]]:
    """By query, the grade of each document. TREC's form, with a fourth column, is read too."""
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    may_be_header = True
    for number, line in enumerate(read_text(file, warn).split("\n"), start=1):
        cells = [cell.strip().strip('"') for cell in line.strip().split("\t" if "\t" in line else None)]
        if not any(cells):
            continue
        if len(cells) in (3, 4) and _GRADE.fullmatch(cells[-1]):
            grades[cells[0]][cells[-2]] = float(cells[-1])
        elif not may_be_header:
            raise UsageError(f"{shown(file)}: line {number}: is not query-id, corpus-id and score, parted by tabs.")
        may_be_header = False
    return grades
