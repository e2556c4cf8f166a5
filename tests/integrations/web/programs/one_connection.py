import asyncio
import socket

import httpx
import uvicorn
from spending import spend

import agenthood


async def app(scope, receive, send):
    if tenant := scope["query_string"].decode():
        agenthood.label(tenant=tenant)
    await asyncio.sleep(0.1)  # uvicorn stops reading a large body, and goes on in this request's context
    while (await receive()).get("more_body"):
        pass
    spend()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
    await asyncio.sleep(0.5 if tenant == "busy" else 0)


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(agenthood.ASGIMiddleware(app), lifespan="off", log_level="error")
    serving = asyncio.create_task((server := uvicorn.Server(config)).serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with httpx.AsyncClient(base_url=url, timeout=60) as client:
        for tenant in ("acme", "", "busy", ""):
            await client.post(f"/?{tenant}", content=b"x" * 500_000 * bool(tenant))
    server.should_exit = True
    await serving


asyncio.run(main())
