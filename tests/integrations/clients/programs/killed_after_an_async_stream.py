import asyncio
import os
import signal

import openai
from question import ASK

import agenthood


async def main():
    with agenthood.run("killed"):
        async for _ in await openai.AsyncOpenAI().chat.completions.create(**ASK, stream=True):
            pass
        os.kill(os.getpid(), signal.SIGKILL)


asyncio.run(main())
