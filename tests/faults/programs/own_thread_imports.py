"""Prints each module that a thread of agenthood's imports, or that is imported once the event loop runs."""

import asyncio
import sys
import threading

import httpx2
import urllib3  # noqa: F401  # without it, the exporters wait for any gevent patch

import agenthood
from agenthood.core import process

process.INGEST_AT_BYTES = 1
agenthood.instrument()
client = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={"id": "a"})))


def watch(event, details):
    is_ours = threading.current_thread() is not threading.main_thread()
    if event == "import" and (
        is_ours or details[0].partition(".")[0] in ("tiktoken", "datadog", "genai_prices")
    ):
        print(details[0])


async def main():
    async with agenthood.run("a"):
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "hello"}]}
        await client.post("http://127.0.0.1/v1/chat/completions", json=body)
        agenthood.tool(len)([{"text": "word " * 10**5}])
        await asyncio.sleep(1.5)


sys.addaudithook(watch)
asyncio.run(main())
