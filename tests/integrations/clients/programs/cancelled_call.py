import asyncio

import httpx2
import openai
from question import ASK


async def main():
    sent = asyncio.Event()

    async def note(request):
        sent.set()

    client = openai.AsyncOpenAI(http_client=httpx2.AsyncClient(event_hooks={"request": [note]}))
    task = asyncio.create_task(client.chat.completions.create(**ASK))
    await sent.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


asyncio.run(main())
