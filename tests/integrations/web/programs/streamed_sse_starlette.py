from fastapi import FastAPI
from fastapi.testclient import TestClient
from spending import async_pieces
from sse_starlette import EventSourceResponse

import agenthood

app = FastAPI()


@app.get("/")
@agenthood.member("m")
async def events():
    return EventSourceResponse(async_pieces())


print(*("x" * TestClient(app).get("/").text.count("data: x") for _ in range(2)))
