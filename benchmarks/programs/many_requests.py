"""Serves so many requests, each with a model call and a tool, and prints the memory after each fifth."""

import asyncio
import json
import sys
from pathlib import Path

import httpx

import agenthood

agenthood.instrument()
echo = agenthood.tool(name="echo")(lambda number: f"result {number}")


def answer(request):
    said = {"message": {"role": "assistant", "content": "done"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 90, "completion_tokens": 10}
    reply_id = f"chatcmpl-{hash(request.content):024}"
    return httpx.Response(200, json={"id": reply_id, "model": "gpt-4o", "choices": [said], "usage": usage})


async def app(scope, receive, send):
    agenthood.label(tenant=scope["number"] % 1000)
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": echo(scope["number"])}]}
    await client.post("http://127.0.0.1/v1/chat/completions", json=body)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})


async def main(requests):
    service, sizes = agenthood.ASGIMiddleware(app, member="api"), []
    for number in range(1, requests + 1):
        await service({"type": "http", "number": number}, None, lambda _: asyncio.sleep(0))
        if number % (requests // 5) == 0:
            sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) / 256)
    print(json.dumps(sizes))


client = httpx.AsyncClient(transport=httpx.MockTransport(answer))
asyncio.run(main(int(sys.argv[1])))
