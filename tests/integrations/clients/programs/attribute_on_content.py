import asyncio
import os

import aiohttp


async def main():
    body = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    async with aiohttp.ClientSession() as session, session.post(url, json=body) as response:
        reader = response.content.read.__self__._source
        response.content._high_water = 2**30  # as Google's SDK does, to read long lines
        print(reader._high_water, response.content._high_water)
        await response.read()


asyncio.run(main())
