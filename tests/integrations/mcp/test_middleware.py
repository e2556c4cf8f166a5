"""`instrument_mcp`, in real servers of each SDK."""

import signal
import sys
from pathlib import Path

import httpx2
import pytest

import agenthood
from tests.integrations.mcp.sdk_client import drive, stdio
from tests.integrations.mcp.wire import (
    HERE,
    SERVE,
    HttpProxy,
    Raw,
    call,
    calls,
    installed,
    pick,
    request,
)
from tests.support.receivers import free_port, wait_for, wait_for_port

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
SCRIPT = [
    ("echo", {"text": "MARKER"}),
    ("find", {"text": "x"}),
    ("fail", {"text": "no"}),
    ("echo", {"text": ""}),
]
ROWS = [
    ("database", "query", "succeeded", 11),
    ("shop", "echo", "succeeded", 11),
    ("shop", "echo", "succeeded", 17),
    ("shop", "fail", "failed", 13),
    ("shop", "find", "succeeded", 12),
]
SIZES = ("input_bytes", "output_bytes", "input_tokens", "output_tokens")
TRACE, PARENT = "ab" * 16, "cd" * 8


@pytest.fixture(params=["mcp 1", "mcp 2", "fastmcp"])
def shop(request):
    python = installed("mcp1", "python") if request.param == "mcp 1" else sys.executable
    return python, HERE / "shop.py", request.param.split()[0]


def rows(box):
    return pick(calls(box), "server", "name", "outcome", "input_bytes")


def test_every_tool_is_measured_once_and_as_the_proxy_would(box, shop):
    direct = drive(stdio(box, *shop), SCRIPT)
    wait_for(lambda: rows(box) == ROWS)
    defined = ["(instructions)", "echo", "fail", "find", "hang", "unused"]
    assert sorted(row["name"] for row in calls(box, "tool_defs")) == defined
    gate = box.report("telemetry", "coverage", "--min", "1")
    assert [row["name"] for row in gate["rows"] if row["status"] == "never called"] == ["hang", "unused"]
    assert b"MARKER" not in box.stored_bytes()

    fields = ("scope", "server", "name", "outcome", "error", "consumer", "host", *SIZES)
    alone = pick(box.steps("call", "tool_defs", "hook"), *fields)
    assert drive(stdio(box, *SERVE, "--name", "shop", "--", *shop), SCRIPT) == direct
    wait_for(lambda: len(box.steps("call", "tool_defs", "hook")) >= 2 * len(alone))
    assert pick(box.steps("call", "tool_defs", "hook"), *fields) == sorted(alone * 2)


def test_decorated_tools_behind_the_proxy_count_once_without_the_middleware(box):
    box.env["NOT_INSTRUMENTED"] = "1"
    drive(stdio(box, *SERVE, "--name", "shop", "--", sys.executable, HERE / "shop.py", "mcp"), SCRIPT)
    wait_for(lambda: len(rows(box)) >= len(ROWS))
    assert rows(box) == ROWS


def test_over_http_it_labels_consumers_and_counts_once_behind_the_proxy(box, shop):
    port = free_port()
    server = box.start(*shop, port)
    wait_for_port(port)
    url = f"http://127.0.0.1:{port}/mcp"
    direct = drive(f"{url}?consumer=nightly", SCRIPT)
    proxy = HttpProxy(box, url)
    assert drive(proxy.url, SCRIPT) == direct
    proxy.stop()
    server.terminate()
    server.wait()
    assert pick(
        [row for row in calls(box) if row["name"] == "find"], "server", "consumer", "consumer_source"
    ) == [
        ("shop", "nightly", "query"),
        ("web", "mcp", "client_info"),
    ]
    assert len(calls(box)) == 2 * len(ROWS)
    assert len(calls(box, "tool_defs")) == 2 * 6


def test_cancellation_relisting_own_spans_and_sigterm_after_the_last_call(box, shop, collector):
    box.configure(otel={"endpoint": collector.url})
    client = Raw(box, shop)
    client.tell(call(1, "hang"))
    client.ask(request(2, "tools/list"))
    client.ask(request(3, "tools/list"))
    client.tell({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    wait_for(lambda: calls(box))
    client.ask(call(4, "missing"))
    client.ask(call(5, "find", {"text": "x"}, _meta={"traceparent": f"00-{TRACE}-{PARENT}-01"}))
    client.server.terminate()
    assert client.server.wait() == -signal.SIGTERM

    assert pick(
        [row for row in calls(box) if row["server"] == "shop"], "name", "outcome", "host", "confidence"
    ) == [
        ("(not offered)", "failed", "codex", "tokenizer-exact"),
        ("find", "succeeded", "codex", "tokenizer-exact"),
        ("hang", "cancelled", "codex", "tokenizer-exact"),
    ]
    assert len(calls(box, "tool_defs")) == 6
    spans = {span.name: span for span in collector.spans()}
    assert len(collector.spans()) == 4
    found, inner = spans["tools/call find"], spans["execute_tool query"]
    assert (found.trace, found.parent, inner.parent) == (TRACE, PARENT, found.id)
    assert spans["tools/call (not offered)"].failed
    assert b"missing" not in box.stored_bytes()


def test_the_sdks_span_is_enriched_and_not_repeated(box, shop, collector):
    client = Raw(box, shop, env={"OWN_PROVIDER": f"{collector.url}/v1/traces"})
    client.ask(call(1, "echo", {"text": "hello"}, _meta={"traceparent": f"00-{TRACE}-{PARENT}-01"}))
    client.server.communicate()
    (span,) = [span for span in collector.spans() if "echo" in span.name]
    assert (span.trace, span.parent, span.attributes["agenthood.tool.output_bytes"]) == (TRACE, PARENT, 5)
    assert (span.scope == "agenthood") == ("mcp1" in shop[0])


def test_a_measurement_that_fails_is_a_row_that_fails_the_gate(box):
    box.expect_faults()
    done = box.python(PROGRAMS / "failing_measurement.py")
    gate = box.report("telemetry", "coverage", code=1)
    assert (done.stdout, gate["totals"]["coverage"]) == ("poison\n", 0.99)
    assert pick(gate["rows"], "server", "name", "coverage") == [("renamed", "bad", 0), ("renamed", "good", 1)]


def test_calls_that_other_middleware_answers_and_mounted_tools_count_once(box):
    box.python(PROGRAMS / "cached_and_mounted.py")
    assert pick(calls(box), "server", "name", "output_bytes") == [
        ("cached", "anything", 6),
        ("parent", "math_add", 2),
    ]


def test_a_call_that_asks_for_input_is_one_row_and_the_sdks_own_listing_is_none(box):
    server = box.start(sys.executable, HERE / "asking.py", port := free_port())
    wait_for_port(port)
    keys = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in keys.items()}
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "ask"}
    headers |= {"User-Agent": "probe/2 (x)", "x-agenthood-proxied": "0" * 32}
    answers = [
        httpx2.post(
            f"http://127.0.0.1:{port}/mcp", json=call(1, "ask", {"a": 1}, _meta=meta, **more), headers=headers
        )
        for more in ({}, {"requestState": "half"})
    ]
    assert ("input_required" in answers[0].text, "whole" in answers[1].text) == (True, True)
    server.terminate()
    server.wait()
    assert pick(box.steps("call", "tool_defs", "hook"), "scope", "output_bytes", "consumer") == [
        ("call", 5, "probe/2")
    ]


def test_low_level_handlers_that_are_registered_later_on_mcp_1(box):
    script = PROGRAMS / "late_handlers.py"
    box.run(installed("mcp1", "python"), script)
    assert pick(calls(box), "server", "output_bytes") == [("low", 0)] * 2
    assert len({row["session"] for row in calls(box)}) == 2


def test_a_program_that_a_proxied_server_starts_is_still_measured(box):
    client = Raw(box, (sys.executable, HERE / "shop.py", "mcp"), env={"AGENTHOOD_PROXIED": "1:1 1:2"})
    client.ask(call(1, "echo", {"text": ""}))
    client.server.communicate()
    assert len(calls(box)) == 1


def test_only_a_proxy_of_this_home_is_believed(tmp_path):
    from agenthood.core import proxied

    ours, theirs = (str(tmp_path / name) for name in "ab")
    tokens = [proxied.http_token(home) for home in (ours, ours, theirs)]
    assert tokens[0] != tokens[1]  # so a remote server cannot tell that two proxies are one user's
    believed = [proxied.over_http(ours, each) for each in (*tokens, None, "é", "0" * 48, tokens[0][:16])]
    assert believed == [True, True, *[False] * 5]


def test_switched_off_it_records_nothing(box):
    box.env["AGENTHOOD_TELEMETRY"] = "0"
    _, results = drive(stdio(box, sys.executable, HERE / "shop.py", "mcp"), SCRIPT)
    assert (results[0]["content"][0]["text"], box.home.exists()) == ("MARKER", False)


def test_anything_but_a_server_is_refused():
    with pytest.raises(TypeError, match="takes an MCPServer"):
        agenthood.instrument_mcp("shop")
