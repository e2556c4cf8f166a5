"""The middleware and `@member` on streaming handlers, with each framework's own test client."""

from pathlib import Path

import pytest

import agenthood

PROGRAMS = Path(__file__).parent / "programs"


def runs(box):
    return [(run["member"], run["outcome"], run["error"], run["model_calls"]) for run in box.runs()]


@pytest.mark.extended
@pytest.mark.parametrize("framework", ["fastapi", "sse_starlette", "flask_generator", "flask", "django"])
def test_a_members_run_lasts_to_the_last_byte_of_its_response(box, framework):
    assert box.python(PROGRAMS / f"streamed_{framework}.py").stdout == "xx xx\n"
    assert runs(box) == [("m", "succeeded", "", 2)] * 2


@pytest.mark.extended
def test_django_as_a_service_on_wsgi_and_asgi(box):
    script = PROGRAMS / "django_service.py"
    assert box.cli("run", "api", "--service", "--", "python", script).stdout == "x\nx\n"
    assert runs(box) == [("api", "succeeded", "", 1)] * 2


def test_a_wsgi_body_keeps_its_contract(box):
    script = PROGRAMS / "wsgi_bodies.py"
    box.python(script)
    assert sorted(runs(box)) == [
        ("api", "failed", "KeyError", 2),
        ("api", "succeeded", "", 1),
        ("api", "succeeded", "", 2),
    ]
    assert len(box.steps("model")) == 6


@pytest.mark.extended
def test_middleware_placed_by_hand_replaces_that_of_a_service_and_a_bad_label_fails_nothing(box):
    box.expect_faults()
    script = PROGRAMS / "middleware_by_hand.py"
    assert box.cli("run", "api", "--service", "--", "python", script).stdout == "x\n"
    assert runs(box) == [("api", "succeeded", "", 1)]
    assert [(row["name"], row["error"]) for row in box.steps("fault")] == [("label", "KeyError")]


def test_switched_off_the_application_gets_the_servers_own_objects(box):
    script = PROGRAMS / "untouched_objects.py"
    box.python(script, env={"AGENTHOOD_TELEMETRY": "0"})
    assert not box.home.exists()


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="wraps an application"):
        agenthood.ASGIMiddleware("api")
    with pytest.raises(ValueError, match="needs a name"):
        agenthood.WSGIMiddleware(print, member=" ")


@pytest.mark.extended
def test_a_request_gets_nothing_from_the_one_before_it_on_its_connection(box):
    box.python(PROGRAMS / "one_connection.py")
    found = [(step["labels"], step["outer"]) for step in box.steps("model")]
    assert found == [({"tenant": "acme"}, None), (None, None), ({"tenant": "busy"}, None), (None, None)]


@pytest.mark.extended
def test_a_dependencys_label_and_a_generators_run_survive_starlettes_threads(box):
    box.python(PROGRAMS / "labelled_requests.py")
    calls = [(call["member"], (call["labels"] or {}).get("tenant")) for call in box.steps("model")]
    assert calls == [*[("stream", "c")] * 3, ("", None), ("api", "a"), ("api", "b")]
    assert sorted(run["labels"]["tenant"] for run in box.runs()) == ["a", "b", "c"]
