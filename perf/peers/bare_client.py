"""The floor for any Python runner: it sends each request and looks for the term, and stores nothing.

usage: bare_client.py URL CASES CONCURRENCY
"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp
import uvloop


async def failures(url: str, cases: list[dict], concurrency: int) -> int:
    waiting = iter(cases)

    async def work(session: aiohttp.ClientSession) -> int:
        failed = 0
        for case in waiting:
            body = {"model": "bench", "messages": [{"role": "user", "content": case["input"]}]}
            async with session.post(f"{url}/chat/completions", json=body, raise_for_status=True) as response:
                reply = await response.json()
            failed += case["term"] not in reply["choices"][0]["message"]["content"]
        return failed

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=concurrency)) as session:
        return sum(await asyncio.gather(*(work(session) for _ in range(concurrency))))


if __name__ == "__main__":
    url, file, concurrency = sys.argv[1:]
    cases = [json.loads(line) for line in Path(file).read_text().splitlines()]
    sys.exit(bool(uvloop.run(failures(url, cases, int(concurrency)))))
