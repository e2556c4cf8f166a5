"""Each way posts a body and yields what it reads of the reply."""

import asyncio
import json
import os
import urllib.request

import aiohttp
import httpx
import httpx2
import requests
import urllib3

BASE = os.environ["ANTHROPIC_BASE_URL"]
URL, JSON = BASE + "/v1/messages", {"content-type": "application/json"}
loop = asyncio.new_event_loop()


def httpx_stream(library, raw, url, body):
    with library.Client() as client, client.stream("POST", url, content=body, headers=JSON) as reply:
        yield from reply.iter_raw() if raw else reply.iter_bytes()


def pooled(read, url, body):
    reply = urllib3.PoolManager().request("POST", url, body=body, headers=JSON, preload_content=False)
    yield from read(reply)


async def httpx_async(url, body):
    async with httpx2.AsyncClient() as client, client.stream("POST", url, content=body) as reply:
        async for piece in reply.aiter_bytes():
            yield piece


async def whole(reply):
    yield await reply.read()


async def with_aiohttp(read, url, body, **options):
    async with (
        aiohttp.ClientSession(BASE, **options) as session,
        session.post(url.removeprefix(BASE), json=json.loads(body)) as reply,
    ):
        assert isinstance(reply.content, aiohttp.StreamReader)
        async for piece in read(reply):
            yield piece[0] if isinstance(piece, tuple) else piece


def synchronously(pieces):
    while (piece := loop.run_until_complete(anext(pieces, None))) is not None:
        yield piece


WAYS = {
    "httpx": lambda url, body: [httpx.post(url, content=body).content],
    "httpx stream": lambda *sent: httpx_stream(httpx, False, *sent),
    "httpx2 raw": lambda *sent: httpx_stream(httpx2, True, *sent),
    "httpx2 async": lambda *sent: synchronously(httpx_async(*sent)),
    "requests": lambda url, body: [requests.post(url, body).content],
    "requests stream": lambda url, body: requests.post(url, body, stream=True).iter_content(2**16),
    "urllib3": lambda url, body: [urllib3.request("POST", url, body=body).data],
    "urllib3 read": lambda *sent: pooled(lambda reply: iter(lambda: reply.read(50_000), b""), *sent),
    "urllib3 read1": lambda *sent: pooled(lambda reply: iter(lambda: reply.read1(2**16), b""), *sent),
    "urllib3 raw": lambda *sent: pooled(lambda reply: reply.stream(decode_content=False), *sent),
    "urllib": lambda *sent: [urllib.request.urlopen(*sent).read()],
    "urllib lines": lambda *sent: urllib.request.urlopen(*sent),
    "aiohttp": lambda *sent: synchronously(with_aiohttp(whole, *sent)),
    "aiohttp lines": lambda *sent: synchronously(with_aiohttp(lambda reply: reply.content, *sent)),
    "aiohttp chunks": lambda *sent: synchronously(
        with_aiohttp(lambda reply: reply.content.iter_chunks(), *sent)
    ),
    "aiohttp raw": lambda *sent: synchronously(
        with_aiohttp(lambda reply: reply.content.iter_any(), *sent, auto_decompress=False)
    ),
}
