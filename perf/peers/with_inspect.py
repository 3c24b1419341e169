"""The job in Inspect AI. usage: URL CASES.jsonl CONCURRENCY"""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

url, cases_file, concurrency = sys.argv[1:]
rows = map(json.loads, Path(cases_file).read_text().splitlines())
samples = [Sample(id=row["id"], input=row["input"], target=row["term"]) for row in rows]
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=samples, scorer=includes()),
    model="openai-api/local/bench",
    model_base_url=url,
    model_args={"api_key": "unused"},
    max_connections=int(concurrency),
    display="none",
)
sys.exit(log.status != "success" or log.results.scores[0].metrics["accuracy"].value != 1)
