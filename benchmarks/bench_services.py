"""What the middleware adds to a request, with and without a call in it, and what reading settings costs."""

import json

from benchmarks.harness import Figure, sandbox

REQUESTS = """
import asyncio, json, statistics, time, agenthood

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
"""
SETTINGS = """
import time, msgspec
from agenthood import config
began = time.process_time()
config.load_checked()
print((time.process_time() - began) * 1000)
"""


def measure():
    with sandbox() as box:
        for name, microseconds in json.loads(box.python(REQUESTS).stdout).items():
            yield Figure(name, microseconds, "µs")
        assert len(box.runs()) == 2000
        box.configure(metricsExport={"type": "statsd", "labels": ["tenant"]}, budgets={"daily": 5})
        yield Figure(
            "Reading a valid config.json, CPU",
            min(float(box.python(SETTINGS).stdout) for _ in range(5)),
            "ms",
        )
