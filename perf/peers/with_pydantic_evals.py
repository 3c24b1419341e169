"""The job in pydantic-evals, over the same aiohttp transport. usage: URL CASES.jsonl CONCURRENCY"""

import asyncio
import json
import sys
from pathlib import Path

import httpx
from httpx_aiohttp import AiohttpTransport
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains


async def main(url: str, cases_file: str, concurrency: int) -> None:
    rows = map(json.loads, Path(cases_file).read_text().splitlines())
    cases = [Case(name=row["id"], inputs=row["input"], evaluators=(Contains(row["term"]),)) for row in rows]
    transport = AiohttpTransport(limits=httpx.Limits(max_connections=concurrency))
    async with httpx.AsyncClient(transport=transport, timeout=60) as client:

        async def ask(question: str) -> str:
            body = {"model": "bench", "messages": [{"role": "user", "content": question}]}
            reply = await client.post(f"{url}/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]["content"]

        report = await Dataset(name="bench", cases=cases).evaluate(ask, max_concurrency=concurrency, progress=False)
    sys.exit(bool(report.failures) or report.averages().assertions != 1)


asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
