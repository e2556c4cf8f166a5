import asyncio
import json
import statistics
import time

import agenthood


def work(path):
    if path == "/call":
        agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 7, "completion_tokens": 1}})


async def asgi(scope, receive, send):
    work(scope["path"])
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"ok"})


def wsgi(environ, start_response):
    work(environ["PATH_INFO"])
    start_response("200 OK", [])
    return [b"ok"]


async def ask_asgi(app, path):
    scope = {"type": "http", "path": path, "headers": [(b"accept", b"*/*")] * 8}
    await app(scope, None, lambda _: asyncio.sleep(0))


async def ask_wsgi(app, path):
    body = app({"PATH_INFO": path}, lambda *_: None)
    list(body)
    getattr(body, "close", list)()


async def main():
    added = {}
    for name, ask, app in (("ASGI", ask_asgi, asgi), ("WSGI", ask_wsgi, wsgi)):
        for label, path in (("no call", "/"), ("one model call", "/call")):
            times = {app: [], getattr(agenthood, f"{name}Middleware")(app, "api"): []}
            for _ in range(1000):
                for each, taken in times.items():
                    began = time.perf_counter()
                    await ask(each, path)
                    taken.append((time.perf_counter() - began) * 1e6)
            plain, wrapped = map(statistics.median, times.values())
            added[f"{name}Middleware, added to a request with {label}"] = wrapped - plain
    print(json.dumps(added))


asyncio.run(main())
