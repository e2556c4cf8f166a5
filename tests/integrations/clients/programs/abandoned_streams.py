import asyncio
import itertools

import openai
from google import genai
from question import ASK

client, google = openai.OpenAI(), genai.Client()
for stream, count in (
    (client.chat.completions.create(**ASK, stream=True), 2),
    (client.responses.create(model="nova", input="hello", stream=True), 5),
    (google.models.generate_content_stream(model="nova", contents="hello"), 2),
):
    list(itertools.islice(stream, count))
    stream.close()


async def main():
    stream = await google.aio.models.generate_content_stream(model="nova", contents="hello")
    await anext(stream), await anext(stream)
    await stream.aclose()
    await google.aio.aclose()


asyncio.run(main())
