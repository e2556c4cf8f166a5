"""What the stdio proxy makes of each kind of message."""

import base64
import json
from pathlib import Path

import pytest

from agenthood import count_tokens
from agenthood.measure.payloads import IMAGE_TOKENS
from tests.integrations.mcp.wire import call, calls, compact, initialize, pick, play, reply, request, says

PROGRAMS = Path(__file__).parent / "programs"
SIZES = ("input_bytes", "output_bytes", "input_tokens", "output_tokens")
MODERN = {"io.modelcontextprotocol/clientInfo": {"name": "codex-mcp-client", "version": "1"}}


def tokens(text):
    return count_tokens(text).tokens


def test_a_batch_is_one_row_per_message_with_its_own_size(box):
    arguments = [{"query": "héllo " * (n + 1)} for n in range(5)]
    texts = ["wörld " * 10**n for n in range(5)]
    rows = play(
        box,
        [call(n, f"t{n}", arguments[n]) for n in range(5)],
        [says(n, texts[n]) for n in (3, 0, 4, 2, 1)],
    )
    assert pick(rows, "name", *SIZES) == [
        (f"t{n}", len(sent.encode()), len(text.encode()), tokens(sent), tokens(text))
        for n, (sent, text) in enumerate(zip(map(compact, arguments), texts, strict=True))
    ]


def test_ids_are_matched_by_type_and_direction(box):
    rows = play(
        box,
        call(1, "number"),
        call("1", "text"),
        request(1, "sampling/createMessage"),
        says("1", "ab"),
        says(1, "abcd"),
        says(1, "a reply to nothing"),
        call(1, "again"),
        says(1, ""),
    )
    assert pick(rows, "name", "output_bytes", "output_tokens") == [
        ("again", 0, 0),
        ("number", 4, 1),
        ("text", 2, 1),
    ]


def test_the_clients_answer_to_the_server_is_no_result(box):
    server = PROGRAMS / "server_that_asks.py"
    sent = f"{compact(call(1, 'ask'))}\n{compact(says(1, 'from the client'))}\n"
    box.cli("serve", "--name", "docs", "--", "python", server, input=sent)
    assert pick(calls(box), "name", "output_bytes") == [("ask", 4)]


def test_failures_and_cancellation(box):
    rows = play(
        box,
        *(call(n, name) for n, name in enumerate(["returned", "raised", "dropped", "unanswered"])),
        says(0, "no such file", isError=True),
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "bad"}},
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}},
        says(2, "too late"),
    )
    assert pick(rows, "name", "outcome", "error", "output_bytes") == [
        ("dropped", "cancelled", "", 0),
        ("raised", "failed", "-32602", 3),
        ("returned", "failed", "tool_error", 12),
        ("unanswered", "cancelled", "", None),
    ]


def test_a_server_that_dies_in_a_call_fails_the_gate(box):
    box.cli(
        "serve",
        "--name",
        "docs",
        "--",
        "sh",
        "-c",
        "read x; exit 3",
        input=compact(call(1, "t")) + "\n",
        code=3,
    )
    assert pick(calls(box), "outcome", "error", "input_bytes", "output_bytes") == [
        ("failed", "no_reply", 2, None)
    ]
    box.cli("telemetry", "coverage", code=1)


def test_tasks_count_once_with_their_final_output(box):
    done = {"content": [{"type": "text", "text": "extension"}]}
    rows = play(
        box,
        *(call(1, "old", task={}), reply(1, task={"taskId": "a", "status": "working"})),
        *(request(2, "tasks/get", taskId="a"), reply(2, taskId="a", status="completed")),
        *(request(3, "tasks/result", taskId="a"), says(3, "report")) * 2,
        *(call(4, "new"), reply(4, resultType="task", taskId="b", status="working")),
        *(request(5, "tasks/get", taskId="b"), reply(5, taskId="b", status="working")),
        *(request(6, "tasks/get", taskId="b"), reply(6, taskId="b", status="completed", result=done)) * 2,
        *(call(7, "stopped"), reply(7, task={"taskId": "c"})),
        *(request(8, "tasks/cancel", taskId="c"), reply(8, taskId="c", status="cancelled")),
        *(call(9, "broke"), reply(9, task={"taskId": "d"})),
        *(request(10, "tasks/get", taskId="d"), reply(10, status="failed", statusMessage="oom")),
        *(call(11, "forgotten"), reply(11, task={"taskId": "e"})),
    )
    assert pick(rows, "name", "outcome", "output_bytes") == [
        ("broke", "failed", 3),
        ("forgotten", "cancelled", None),
        ("new", "succeeded", 9),
        ("old", "succeeded", 6),
        ("stopped", "cancelled", 0),
    ]


def test_a_call_that_is_repeated_with_input_is_one_call(box):
    rows = play(
        box,
        *(call(1, "deploy", {"to": "eu"}), reply(1, resultType="input_required", requestState="s1")),
        *(call(2, "deploy", {"to": "us"}), reply(2, resultType="input_required", requestState="s2")),
        *(call(3, "deploy", {"to": "eu"}, requestState="s1"), reply(3, resultType="input_required")),
        *(call(4, "deploy", {"to": "eu"}, inputResponses={}), says(4, "done", resultType="complete")),
    )
    assert pick(rows, "outcome", "output_bytes") == [("parked", 0), ("succeeded", 4)]


def test_stray_and_odd_lines_pass_and_do_no_harm(box):
    rows = play(
        box,
        *(call(n, f"t{n}") for n in range(3)),
        *(
            b"warming up",
            b"",
            b"\xff\xfe\x00",
            b"[]",
            b"7",
            b'{"id":0,"result":',
            b'[1,{"id":[],"result":1}]',
        ),
        b'{"id":{},"method":["tools/call"]}',
        b'{"id":0,"result":{"content":[{"type":"text","text":"cut \\ud83d"}]}}\r',
        b'{"id":1,"result":{"content":[{"type":"text","text":"caf\xe9"}]}}',
        b'{"id":2,"result":{"structuredContent":{"x":1}}}',
        *(request(3, "tools/call", name=5, arguments=[1]), {"id": 3, "result": None}),
    )
    assert pick(rows, "name", "outcome") == [
        (name, "succeeded") for name in ("(not offered)", "t0", "t1", "t2")
    ]
    assert box.report("telemetry", "coverage")["totals"]["coverage"] == 1


def test_long_lines_are_forwarded_in_order_and_counted(box):
    text, huge = "lorem ipsum " * 8534, "0123456 abc " * (50 * 2**20 // 12)
    rows = play(box, *(call(n, f"t{n}") for n in range(3)), says(0, text), says(1, huge), says(2, "small"))
    assert pick(rows, "name", "output_bytes", "confidence") == [
        ("t0", len(text), "tokenizer-approx"),
        ("t1", len(huge), "heuristic"),
        ("t2", 5, "tokenizer-approx"),
    ]


def test_messages_too_long_or_deep_to_parse_get_a_labelled_estimate(box):
    deep = b"[" * 200_000 + b"]" * 200_000
    long = (
        b'{"result":{"content":[{"type":"text","text":"'
        + b"x" * 70 * 2**20
        + b'"}],"isError":true},"id":"b"}'
    )
    rows = play(
        box,
        b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"deep","arguments":' + deep + b"}}",
        b'{"jsonrpc":"2.0","id":1,"result":{"structuredContent":' + deep + b"}}",
        *(call("b", "long"), long),
    )
    assert pick(rows, "name", "outcome", "confidence") == [
        ("deep", "succeeded", "heuristic"),
        ("long", "failed", "heuristic"),
    ]
    assert [row["output_bytes"] for row in rows] == [pytest.approx(400_000, abs=99), len(long)]


def test_binary_blocks_are_estimated_and_copies_are_not_added(box):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(bytes(300_000)).decode()}
    data = {"city": "Oslo", "degrees": [1, 2]}
    pretty, items = json.dumps(data, indent=2), [{"type": "text", "text": text} for text in ("a", "7")]
    results = {
        "image": {"content": [{"type": "text", "text": "done"}, image]},
        "copy": {"content": [{"type": "text", "text": pretty}], "structuredContent": data},
        "wrapped": {"content": items[1:], "structuredContent": {"result": 7}},
        "list": {"content": items, "structuredContent": {"result": ["a", 7]}},
        "more": {"content": items[:1], "structuredContent": data},
        "resource": {"content": [{"type": "resource", "resource": {"uri": "x:y", "text": "hello"}}]},
        "empty": {"content": []},
    }
    rows = play(box, *(each for name in results for each in (call(1, name), reply(1, **results[name]))))
    assert {row["name"]: (row["output_bytes"], row["output_tokens"]) for row in rows} == {
        "image": (300_004, tokens("done") + IMAGE_TOKENS),
        "copy": (len(pretty), tokens(pretty)),
        "wrapped": (1, 1),
        "list": (2, 2),
        "more": (1 + len(compact(data)), 1 + tokens(compact(data))),
        "resource": (5, 1),
        "empty": (0, 0),
    }


def test_definitions_count_once_per_session_and_a_shared_preamble_once(box):
    def sized(n):
        candidates = ({"name": f"t{n}", "description": " a" * words} for words in range(99))
        return next(tool for tool in candidates if tokens(compact(tool)) == 50)

    tools, preamble = [sized(n) for n in range(10)], " go" * 300
    pages = [
        each for page in (tools[:6], tools[6:]) for each in (request(1, "tools/list"), reply(1, tools=page))
    ]
    assert play(box, initialize(), reply(0, instructions=preamble), *pages, *pages) == []
    (row,) = box.report("telemetry", "leaderboard")["rows"]
    assert (row["definition_tokens"], row["calls"], row["total_tokens"]) == (800, 0, 0)
    gate = box.report("telemetry", "coverage", code=1)
    assert pick(gate["rows"], "name", "status") == [(f"t{n}", "never called") for n in range(10)]


@pytest.mark.parametrize(
    ("opening", "meta", "expected"),
    [
        (
            [initialize("claude-code")],
            {},
            ("claude-code", "claude-code", "client_info", "tokenizer-calibrated"),
        ),
        ([], MODERN, ("codex", "codex-mcp-client", "client_info", "tokenizer-exact")),
        ([], {}, ("codex", "unknown", "unknown", "tokenizer-exact")),
    ],
)
def test_the_client_names_the_host_and_picks_the_confidence(box, opening, meta, expected):
    options = ("--host-app", "codex", "--install-scope=project")
    rows = play(box, *opening, call(1, "t", _meta=meta), says(1, "x"), options=options)
    assert pick(rows, "host", "consumer", "consumer_source", "confidence") == [expected]
    assert pick(rows, "server", "project", "install_scope", "launch") == [
        ("docs", "work", "project", "binary")
    ]


def test_exports_join_the_trace_and_hold_no_content_or_consumer(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    trace, parent = "ab" * 16, "cd" * 8
    meta = {"traceparent": f"00-{trace}-{parent}-01"}
    play(
        box,
        initialize("stranger"),
        call(1, "t", {"q": "MARKER"}, _meta=meta),
        says(1, "MARKER", isError=True),
    )
    (span,) = collector.spans()
    assert (span.name, span.trace, span.parent, span.failed) == ("tools/call t", trace, parent, True)
    assert span.attributes["agenthood.tool.output_bytes"] == 6
    assert span.attributes["error.type"] == "tool_error"
    assert udp.sums()["agenthood.tool.errors|#server:docs,tool:t,seen_by:server"] == 1
    metrics = " ".join([*udp.packets(), *box.metrics()])
    assert "stranger" not in metrics
    assert b"MARKER" not in b"".join([metrics.encode(), *collector.bodies, box.stored_bytes()])


def listing(id, *names):
    return request(id, "tools/list"), reply(id, tools=[{"name": name} for name in names])


def test_names_and_ids_that_a_client_makes_up_are_not_recorded(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    rows = play(
        box,
        *(call(1, 'search(query="MARKER")'), says(1, "ok")),
        *(call(2, "MARKER_a"), says(2, "Unknown tool: MARKER_a")),
        *(call(3, "MARKER_b"), says(3, "MCP error -32602: Tool MARKER_b not found", isError=True)),
        *(call(4, "before_any_list"), says(4, "timed out", isError=True)),
        *listing(5, "search", "odd name"),
        *(call(6, "MARKER_c"), says(6, "no", isError=True)),
        *(call("MARKER-id", "odd name"), says("MARKER-id", "tool x not found", isError=True)),
        *(call(4155550123, "hidden"), says(4155550123, "ok")),
    )
    kept = ["before_any_list", "hidden", "odd name"]
    assert sorted(row["name"] for row in rows) == ["(not offered)"] * 4 + kept
    assert sorted(span.name for span in collector.spans()) == sorted(
        f"tools/call {row['name']}" for row in rows
    )
    sent = box.stored_bytes() + f"{udp.lines()}{collector.spans()}".encode()
    assert (b"MARKER" in sent, b"4155550123" in sent) == (False, False)


def test_definitions_are_shown_at_their_size_per_session(box):
    sizes = []
    for _ in range(3):
        play(box, *listing(1, "search", "fetch"))
        board = box.report("telemetry", "leaderboard")
        sizes += [board["rows"][0]["definition_tokens"], board["totals"]["definition_tokens"]]
    assert sizes == [sum(row["output_tokens"] for row in calls(box, "tool_defs")) // 3] * 6
