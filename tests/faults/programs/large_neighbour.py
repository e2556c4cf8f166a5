"""One tenant's large result is held in the tokenizer until another tenant's run is over."""

import asyncio
import threading

import agenthood
from agenthood.measure.tokens import vocabulary

count, counting, other_is_over = vocabulary.count, threading.Event(), threading.Event()


def held(name, text):
    if len(text) > 10_000:
        counting.set()
        assert other_is_over.wait(30)
    return count(name, text)


async def agent(name, result):
    import httpx2

    def answer(_):
        return httpx2.Response(
            200, json={"model": "gpt-4o", "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
        )

    async with agenthood.run(name), httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as client:
        call = {"id": name, "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
        messages = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": name, "content": result + "!"},
        ]
        await client.post(
            "http://127.0.0.1/v1/chat/completions", json={"model": "gpt-4o", "messages": messages}
        )
        agenthood.tool(name="echo")(lambda: result)()


async def main():
    large = asyncio.create_task(agent("large", "word " * 200_000))
    while not counting.is_set():
        await asyncio.sleep(0.001)
    await agent("small", "word")
    assert not large.done()
    other_is_over.set()
    await large


agenthood.instrument()
vocabulary.count = held
asyncio.run(main())
