"""Requests whose labels or runs are set where FastAPI gives the code a context of its own."""

from fastapi import Depends, FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from spending import spend

import agenthood

app, bare = FastAPI(), FastAPI()


def authenticate(tenant: str):
    agenthood.label(tenant=tenant)


def find_organisation():
    agenthood.label(tenant="organisation")


@app.middleware("http")
async def anonymous(request, call_next):
    agenthood.label(tenant="anonymous")
    return await call_next(request)


@app.get("/{tenant}", dependencies=[Depends(find_organisation), Depends(authenticate)])
async def answer():
    spend()


@bare.get("/")
def stream():
    def pieces():
        with agenthood.run("stream", labels={"tenant": "c"}):
            for _ in range(3):
                spend()
                yield "piece"
        spend()

    return StreamingResponse(pieces())


TestClient(bare).get("/")
client = TestClient(agenthood.ASGIMiddleware(app, member="api", labels={"tenant": "unknown"}))
client.get("/a"), client.get("/b")
