"""FastAPI and Flask agents under real servers: a run and a trace for each request, and nothing lost."""

import http.client
import json
import re
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from websockets.sync.client import connect

from tests.integrations.web.serving import SERVICE, Server
from tests.support.receivers import wait_for
from tests.support.statsd import etsy_statsd

pytestmark = pytest.mark.extended

TRACE, PARENT = "ab" * 16, "cd" * 8
SAID = "It is dry."
PLAIN_RUN = (sys.executable, "-m", "agenthood", "run", "outer", "--")


def ours(collector, start):
    return [span for span in collector.spans() if span.scope == "agenthood" and span.name.startswith(start)]


@pytest.mark.parametrize(
    ("kind", "edited"),
    [
        ("uvicorn", True),
        ("gunicorn asgi", False),
        ("gunicorn gthread", True),
        ("gunicorn gevent", False),
        ("flask", False),
    ],
)
def test_each_request_is_a_run_in_its_own_trace(box, provider, collector, kind, edited):
    """An edited one is under a plain `agenthood run`, whose own trace its requests must not join."""
    before = PLAIN_RUN if edited else (*SERVICE, "--label", "tenant=acme", "--")
    env = {
        "EDITED": "middleware" if edited else None,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/v1/traces",
    }
    with Server(box, kind, before, **env) as server:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(server.get, ["/ask?acme"] * 4))
        assert [(status, json.loads(text)) for status, text in answers] == [(200, [SAID, SAID])] * 4
        assert server.get("/stream?acme", traceparent=f"00-{TRACE}-{PARENT}-01") == (200, f"first\n{SAID}")
        assert [server.get(f"{path}?acme")[0] for path in ("/status", "/raise", "/none")] == [503, 500, 404]
        with server.open("/endless?acme") as response:
            assert response.read(2) == b"It"
        wait_for(lambda: len(ours(collector, "invoke_agent api")) >= 8)

    runs = [run for run in box.runs() if run["member"] != "outer"]
    raised = "KeyError" if kind in ("uvicorn", "gunicorn asgi") else "http_500"  # Flask catches it
    assert Counter((run["outcome"], run["error"], run["model_calls"]) for run in runs) == {
        ("succeeded", "", 2): 4,
        ("succeeded", "", 1): 1,
        ("failed", "http_503", 1): 1,
        ("failed", raised, 1): 1,
        ("cancelled", "", 1): 1,
    }
    assert {(row["member"], row["labels"]["tenant"]) for row in runs + box.steps("model")} == {
        ("api", "acme")
    }
    assert len(box.runs()) == 8 + edited
    requests, calls = ours(collector, "invoke_agent api"), ours(collector, "chat")
    assert len({span.trace for span in requests}) == len(requests) == 8
    assert TRACE in {span.trace for span in requests}
    assert len(calls) == len(provider.requests) == 12
    assert {(span.trace, span.parent) for span in calls} == {(span.trace, span.id) for span in requests}


def test_a_websocket_is_one_run(box, provider):
    with (
        Server(box, "uvicorn", (*SERVICE, "--")) as server,
        connect(f"ws://127.0.0.1:{server.port}/socket") as ws,
    ):
        for _ in range(2):
            ws.send("?")
            assert ws.recv() == SAID
    assert [(run["outcome"], run["model_calls"]) for run in box.runs()] == [("succeeded", 2)]


def test_a_stop_with_a_request_in_flight_records_it_and_cancels_the_wrapper(box, provider, collector):
    env = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/v1/traces"}
    with Server(box, "gunicorn uvicorn", PLAIN_RUN, **env) as server, ThreadPoolExecutor(1) as pool:
        answer = pool.submit(server.get, "/slow")
        wait_for(lambda: provider.requests)
        server.process.terminate()
        (box.work / "go-on").touch()
        assert (answer.result()[0], server.process.wait(200)) == (200, 0)
    assert [(run["outcome"], run["model_calls"]) for run in box.runs()] == [("cancelled", 2)]
    assert len(ours(collector, "chat")) == 2


def test_a_request_that_a_stop_cuts_off_is_cancelled_and_its_spans_leave(box, provider, collector):
    box.configure(otel={"endpoint": collector.url})
    with (
        Server(box, "uvicorn", (*SERVICE, "--"), ("--timeout-graceful-shutdown", "1")) as server,
        server.open("/endless") as response,
    ):
        response.read(2)
        assert server.stop() == -signal.SIGTERM
    assert [(run["outcome"], run["model_calls"]) for run in box.runs()] == [("cancelled", 1)]
    assert sorted(span.name for span in collector.spans()) == ["chat nova", "invoke_agent api"]


def test_an_unedited_agent_that_is_restarted_under_load_loses_nothing(box, provider, collector):
    port, counters = etsy_statsd(box)
    export = {"type": "statsd", "port": port, "flavor": "plain"}
    box.configure(
        prices={"nova": {"input": 1, "output": 50}}, metricsExport=export, otel={"endpoint": collector.url}
    )
    dollars, enough = 0.002, threading.Event()  # for 1,000 tokens in and 20 out

    def spent():
        return sum(
            value for name, value in counters().items() if re.search(r"provider\..*cost_usd_total$", name)
        )

    def load(server):
        while not enough.wait(0.03):
            with suppress(
                OSError, http.client.HTTPException
            ):  # a worker that stops drops what it has not read
                server.get("/ask")

    def workers():
        return set(map(int, box.run("ps", "-o", "pid=", "--ppid", server.process.pid).stdout.split()))

    with (
        Server(box, "gunicorn uvicorn", (*SERVICE, "--"), ("-w", "2")) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        try:
            clients = [pool.submit(load, server) for _ in range(4)]
            wait_for(lambda: spent() >= 10 * dollars, 200)  # live, with every worker still running
            old = workers()
            server.process.send_signal(signal.SIGHUP)
            wait_for(lambda: not old & workers(), 200)
            served = len(provider.requests)
            wait_for(lambda: len(provider.requests) > served + 20, 200)
            assert server.stop() == 0
        finally:
            enough.set()
    assert [each.result() for each in clients] == [None] * 4

    served, totals, spans = len(provider.requests), box.report("status")["totals"], ours(collector, "chat")
    wait_for(lambda: Counter(counters())["agenthood.member.api.invocations"] >= served / 2)
    assert totals["model_calls"] == len(spans) == served
    assert totals["runs"] == counters()["agenthood.member.api.invocations"] == served / 2
    assert len({span.trace for span in spans}) == served / 2
    in_spans = sum(span.attributes["agenthood.cost_usd"] for span in spans)
    assert [totals["cost_usd"], spent(), in_spans] == pytest.approx([served * dollars] * 3)
    assert {run["outcome"] for run in box.runs()} == {"succeeded"}
