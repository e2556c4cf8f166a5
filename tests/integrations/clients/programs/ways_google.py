import httpx2
from each_way import drain, each, loop
from google import genai

client, ASK = genai.Client(), {"model": "nova", "contents": "hello"}
plain = genai.Client(http_options={"httpx_async_client": httpx2.AsyncClient()})
assert client._api_client._use_aiohttp() and not plain._api_client._use_aiohttp()
INPUT = {"model": "nova", "input": "hello"}
each(
    create=lambda: client.models.generate_content(**ASK),
    streamed=lambda: list(client.models.generate_content_stream(**ASK)),
    chat=lambda: client.chats.create(model="nova").send_message("hello"),
    aiohttp=lambda: client.aio.models.generate_content(**ASK),
    aiohttp_streamed=lambda: drain(client.aio.models.generate_content_stream(**ASK)),
    httpx=lambda: plain.aio.models.generate_content(**ASK),
    httpx_streamed=lambda: drain(plain.aio.models.generate_content_stream(**ASK)),
    interaction=lambda: client.interactions.create(**INPUT),
    interaction_streamed=lambda: list(client.interactions.create(**INPUT, stream=True)),
    async_interaction=lambda: client.aio.interactions.create(**INPUT),
    async_interaction_streamed=lambda: drain(client.aio.interactions.create(**INPUT, stream=True)),
)
loop.run_until_complete(client.aio.aclose())
