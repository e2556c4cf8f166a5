"""The middleware and `@member` on streaming handlers, with each framework's own test client."""

import pytest

import agenthood

PRELUDE = """
import agenthood, gc
def spend():
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 7, "completion_tokens": 1}})
    return "x"
def pieces():
    yield spend()
    yield spend()
async def async_pieces():
    for piece in pieces():
        yield piece
"""
DJANGO = """
import django.conf, django.http, django.urls
django.conf.settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
django.setup()
"""
HANDLERS = {
    "fastapi": """
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
app = FastAPI()
@app.get("/a")
@agenthood.member("m")
async def a(): return StreamingResponse(async_pieces())
@app.get("/b")
@agenthood.member("m")
def b(): return StreamingResponse(pieces())
print(*(TestClient(app).get(path).text for path in ("/a", "/b")))
""",
    "sse-starlette": """
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sse_starlette import EventSourceResponse
app = FastAPI()
@app.get("/")
@agenthood.member("m")
async def events(): return EventSourceResponse(async_pieces())
print(*("x" * TestClient(app).get("/").text.count("data: x") for _ in range(2)))
""",
    "flask generator": """
import flask
app = flask.Flask("t")
app.get("/a", endpoint="a")(agenthood.member("m")(lambda: pieces()))
app.get("/b", endpoint="b")(agenthood.member("m")(lambda: (pieces(), {"Content-Type": "text/csv"})))
print(*(app.test_client().get(path).text for path in ("/a", "/b")))
""",
    "flask": """
import flask
app = flask.Flask("t")
@app.get("/a")
@agenthood.member("m")
def a(): return flask.Response(flask.stream_with_context(pieces()))
@app.get("/b")
@agenthood.member("m")
def b(): return flask.Response(pieces()), 201
print(*(app.test_client().get(path).text for path in ("/a", "/b")))
""",
    "django": f"""{DJANGO}
import django.test
@agenthood.member("m")
def view(request): return django.http.StreamingHttpResponse(map(str, pieces()))
urlpatterns = [django.urls.path("", view)]
print(*(django.test.Client().get("/").getvalue().decode() for _ in range(2)))
""",
}


def runs(box):
    return [(run["member"], run["outcome"], run["error"], run["model_calls"]) for run in box.runs()]


@pytest.mark.parametrize("framework", HANDLERS)
def test_a_members_run_lasts_to_the_last_byte_of_its_response(box, framework):
    assert box.python(PRELUDE + HANDLERS[framework]).stdout == "xx xx\n"
    assert runs(box) == [("m", "succeeded", "", 2)] * 2


def test_django_as_a_service_on_wsgi_and_asgi(box):
    source = """
import asyncio, httpx2
from django.core.handlers import asgi, wsgi
urlpatterns = [django.urls.path("", lambda request: django.http.HttpResponse(spend()))]
print(httpx2.Client(transport=httpx2.WSGITransport(wsgi.WSGIHandler())).get("http://t/").text)
client = httpx2.AsyncClient(transport=httpx2.ASGITransport(asgi.ASGIHandler()))
print(asyncio.run(client.get("http://t/")).text)
"""
    assert (
        box.cli("run", "api", "--service", "--", "python", box.script(PRELUDE + DJANGO + source)).stdout
        == "x\nx\n"
    )
    assert runs(box) == [("api", "succeeded", "", 1)] * 2


def test_a_wsgi_body_keeps_its_contract(box):
    source = """
from wsgiref.util import setup_testing_defaults
closed = []
class Body:
    def __iter__(self): yield spend().encode(); raise KeyError
    def close(self): closed.append(spend())
def request(body):
    environ = {}
    setup_testing_defaults(environ)
    app = lambda _, start: (start("200 OK", []), body())[1]
    return agenthood.WSGIMiddleware(app, "api")(environ, lambda *_: None)

listed = request(lambda: [spend().encode()])
spend()  # between two pieces, and so in no run
assert len(listed) == 1
listed.close()
broken = request(Body)
assert not hasattr(broken, "__len__")
try: list(broken)
except KeyError: broken.close()
assert list(request(pieces)) == ["x", "x"] and closed == ["x"]  # and never closed
gc.collect()
"""
    box.python(PRELUDE + source)
    assert sorted(runs(box)) == [
        ("api", "failed", "KeyError", 2),
        ("api", "succeeded", "", 1),
        ("api", "succeeded", "", 2),
    ]
    assert len(box.steps("model")) == 6


def test_middleware_placed_by_hand_replaces_that_of_a_service_and_a_bad_label_fails_nothing(box):
    box.expect_faults()
    source = """
import flask
app = flask.Flask("t")
app.get("/")(spend)
app.wsgi_app = agenthood.WSGIMiddleware(app.wsgi_app, labels=lambda environ: {"user": environ["MISSING"]})
print(app.test_client().get("/").text)
"""
    assert box.cli("run", "api", "--service", "--", "python", box.script(PRELUDE + source)).stdout == "x\n"
    assert runs(box) == [("api", "succeeded", "", 1)]
    assert [(row["name"], row["error"]) for row in box.steps("fault")] == [("label", "KeyError")]


def test_switched_off_the_application_gets_the_servers_own_objects(box):
    source = """
body, environ = [b"x"], {}
assert agenthood.WSGIMiddleware(lambda *_: body)(environ, None) is body and environ == {}
"""
    box.python(PRELUDE + source, env={"AGENTHOOD_TELEMETRY": "0"})
    assert not box.home.exists()


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="wraps an application"):
        agenthood.ASGIMiddleware("api")
    with pytest.raises(ValueError, match="needs a name"):
        agenthood.WSGIMiddleware(print, member=" ")


def test_a_request_gets_nothing_from_the_one_before_it_on_its_connection(box):
    box.python(
        PRELUDE
        + """
import asyncio, httpx, socket, uvicorn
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
"""
    )
    found = [(step["labels"], step["outer"]) for step in box.steps("model")]
    assert found == [({"tenant": "acme"}, None), (None, None), ({"tenant": "busy"}, None), (None, None)]
