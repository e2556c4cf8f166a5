import asyncio
import itertools

import anthropic
from question import HELLO

import agenthood

ASK = {"model": "nova", "messages": HELLO, "max_tokens": 99, "stream": True}


def two_words():
    stream = anthropic.Anthropic().messages.create(**ASK)
    assert list(itertools.islice(stream, 4))[-1].delta.text == " two"
    return stream


with agenthood.run("closed"):
    two_words().close()
with agenthood.run("dropped"):
    two_words()
with agenthood.run("left open"):
    kept = two_words()


async def main(member, close):
    async with agenthood.run(member), anthropic.AsyncAnthropic() as client:
        stream = await client.messages.create(**ASK)
        for _ in range(4):
            await anext(stream)
        if close:
            await stream.close()


asyncio.run(main("async closed", True))
asyncio.run(main("async dropped", False))
