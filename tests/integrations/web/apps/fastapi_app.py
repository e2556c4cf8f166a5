"""A FastAPI agent. It knows nothing of agenthood unless `EDITED` is set."""

import asyncio
import os

from fastapi import FastAPI, Response, WebSocket
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

app, client = FastAPI(), AsyncOpenAI(max_retries=0)
if os.environ.get("EDITED") == "middleware":
    import agenthood

    agenthood.instrument()
    app = agenthood.ASGIMiddleware(app, "api", lambda scope: {"tenant": scope["query_string"].decode()})


async def ask():
    reply = await client.chat.completions.create(model="nova", messages=[{"role": "user", "content": "hi"}])
    return reply.choices[0].message.content


async def pieces():
    yield "first\n"
    yield await ask()


@app.get("/health")
def health():
    return "ok"


@app.get("/ask")
async def twice():
    return [await ask(), await ask()]


@app.get("/stream")
async def stream():
    return StreamingResponse(pieces())


@app.get("/status")
async def status():
    return Response(await ask(), 503)


@app.get("/raise")
async def fail():
    raise KeyError(await ask())


@app.get("/endless")
async def endless():
    async def forever():
        while True:
            yield said
            await asyncio.sleep(0.02)

    said = await ask()
    return StreamingResponse(forever())


@app.get("/slow")
async def slow():
    """Still at work when the server is told to stop."""
    said = await ask()
    while not os.path.exists("go-on"):
        await asyncio.sleep(0.02)
    return [said, await ask()]


@app.websocket("/socket")
async def socket(connection: WebSocket):
    await connection.accept()
    while True:
        await connection.receive_text()
        await connection.send_text(await ask())
