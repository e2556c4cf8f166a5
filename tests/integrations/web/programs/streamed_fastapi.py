from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from spending import async_pieces, pieces

import agenthood

app = FastAPI()


@app.get("/a")
@agenthood.member("m")
async def a():
    return StreamingResponse(async_pieces())


@app.get("/b")
@agenthood.member("m")
def b():
    return StreamingResponse(pieces())


print(*(TestClient(app).get(path).text for path in ("/a", "/b")))
