import asyncio
import gzip
import io
import json
import os

import aiohttp
import httpx
import requests
from question import ASK

URL, body = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(ASK).encode()
httpx.post(URL, content=gzip.compress(body), headers={"content-encoding": "gzip"})
httpx.post(URL + "/?beta=true", content=body)
requests.post(URL, io.BytesIO(body), headers={"Anthropic-Version": "2023-06-01"})


async def main():
    async with aiohttp.request("POST", URL, data=aiohttp.JsonPayload(ASK)) as reply:
        await reply.read()


asyncio.run(main())
