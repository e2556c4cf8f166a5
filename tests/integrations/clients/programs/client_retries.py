import asyncio
import os
import socket

import aiohttp
import botocore.config
import botocore.session
import openai
import pytest
import urllib3
from question import ASK

import agenthood

BASE = os.environ["ANTHROPIC_BASE_URL"]
with agenthood.run("urllib3"):
    retries = urllib3.Retry(status_forcelist=[429, 503], allowed_methods=None)
    urllib3.request("POST", BASE + "/v1/messages", json=ASK, retries=retries)
with agenthood.run("botocore"):
    client = botocore.session.get_session().create_client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=BASE,
        aws_access_key_id="none",
        aws_secret_access_key="none",
    )
    client.converse(modelId="nova", messages=[{"role": "user", "content": [{"text": "hi"}]}])


async def by_hand():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        with pytest.raises(aiohttp.ClientResponseError):
            await session.post(BASE + "/v1/messages", json=ASK)
        await (await session.post(BASE + "/v1/messages", json=ASK)).read()


with agenthood.run("aiohttp"):
    asyncio.run(by_hand())
once = openai.OpenAI(max_retries=0).chat.completions
with agenthood.run("called again"):
    with pytest.raises(openai.RateLimitError):
        once.create(**ASK)
    once.create(**ASK)
with agenthood.run("unreachable"), socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}", max_retries=1)
    with pytest.raises(openai.APIConnectionError):
        client.chat.completions.create(**ASK)
with pytest.raises(openai.RateLimitError):
    once.create(**ASK)
