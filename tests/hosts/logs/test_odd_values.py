"""Whatever a field of a record holds, the scan goes on and the other hosts' usage is reported."""

import copy
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenthood.reports.stores.logs import open_logs
from agenthood.reports.usage.blocks import blocks
from agenthood.store.query import Query
from tests.hosts.logs import test_hosts as hosts
from tests.hosts.logs.made_up import (
    at,
    jsonl,
    reply,
    result,
    rollout,
    token_count,
    usage_record,
    use,
    write,
)

_SEARCHED = {"server_tool_use": {"web_search_requests": 1}, "iterations": [{"type": "advisor_message"}]}
_ECHO = {
    "call_id": "c",
    "invocation": {"server": "s", "tool": "t"},
    "result": {"Ok": {"content": [{"text": "x"}]}},
}
_QUOTA = {"used_percent": 5, "window_minutes": 300, "resets_at": 1_775_120_000}
RECORDS = {
    ".claude/projects/p/s.jsonl": [
        reply("m", 5, 5, content=[use("a", "Read")], model="claude-haiku-4-5", usage=_SEARCHED),
        result("a", [{"type": "image", "source": {"data": "AAAA"}}]),
        {"type": "cost-state", "sessionId": "s1", "startTime": 1, "modelUsage": {"m": {"inputTokens": 1}}},
    ],
    ".codex/sessions/a.jsonl": [
        rollout(
            "session_meta",
            id="a",
            cwd="/w/a",
            git={"branch": "b", "repository_url": "h:a"},
            source={"subagent": {"thread_spawn": {"parent_thread_id": "p"}}},
        ),
        rollout("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"}),
        usage_record("r", 5, thread_token_usage={"input_tokens": 5}, model="nova"),
        rollout("event_msg", **token_count(5, 5)["payload"], rate_limits={"primary": _QUOTA}),
        rollout("event_msg", type="mcp_tool_call_end", **_ECHO),
    ],
    ".gemini/tmp/p/chats/s.jsonl": [{"$set": {"messages": [hosts.gemini("g")]}}],
    ".local/share/opencode/storage/message/s/m.json": [json.loads(hosts.opencode())],
    ".local/share/amp/threads/T.json": [
        {"messages": [{"messageId": 1, "usage": {"timestamp": at(), "inputTokens": 1}}]}
    ],
    ".copilot/session-state/s/events.jsonl": [hosts.shutdown("a", 100, 1, 1), hosts.usage_record(1, 5)],
    ".copilot/otel/t.jsonl": [hosts.span("t", "a", "chat", 100)],
    ".qwen/projects/p/chats/s.jsonl": [hosts.qwen("a", 150)],
}
ODD = [
    None,
    True,
    -1,
    1.5,
    10**12,
    10**30,
    "",
    "/a\0b",
    "7",
    "\ud83d",
    "a\nb" * 500,
    "0001-01-01T00:00:00+23:00",
    [],
    [1],
    {},
]


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@settings(max_examples=100)
@given(
    st.tuples(
        *(st.tuples(st.sampled_from([*places(each)]), st.sampled_from(ODD)) for each in RECORDS.values())
    )
)
def test_no_value_stops_a_scan(new_user, changes):
    user = new_user()
    write(user.root / ".pi/agent/sessions/a.jsonl", hosts.pi(1, 100))
    for (name, records), ((*path, last), value) in zip(copy.deepcopy(RECORDS).items(), changes, strict=True):
        parent = records
        for key in path:
            parent = parent[key]
        parent[last] = value
        write(user.root / name, jsonl(*records))
    assert user.tokens("platform")["pi"] == 136
    assert not any("cannot read" in note for note in user.report("tool").notes)
    with user.settings() as chosen, open_logs(chosen, Query()) as logs:
        assert blocks(logs, Query()).totals["total_tokens"] == user.report().totals["total_tokens"]


@pytest.mark.parametrize("name", [name for name in RECORDS if name.endswith("l")])
def test_a_log_that_is_cut_anywhere_is_counted_in_full_once_the_rest_comes(new_user, name):
    text, whole = jsonl(*RECORDS[name]), new_user()
    write(whole.root / name, text)
    expected = whole.report("session").document()
    assert expected["rows"]
    for cut in random.Random(name).sample(range(len(text)), 6):
        user = new_user()
        write(user.root / name, text[:cut])
        assert user.report().totals["total_tokens"] <= expected["totals"]["total_tokens"]
        write(user.root / name, text[cut:], mode="a")
        assert user.report("session").document() == expected


# For each host that keeps a database: its tables, each with one row. Together they hold one request.
_USED = {"input_tokens": 9, "output_tokens": 1}
DATABASES = {
    ".copilot/session-store.db": {
        "sessions": {"id": "s", "cwd": "/w/shop", "branch": "main"},
        "assistant_usage_events": {
            "session_id": "s",
            "model": "nova",
            "created_at": at(),
            "agent_id": "a",
            **_USED,
        },
    },
    ".local/share/goose/sessions/sessions.db": {
        "sessions": {"id": "s", "created_at": at(), "working_dir": "/w", "parent_session_id": "s", **_USED},
        "usage_ledger": {"session_id": "s", "created_timestamp": at(), "model": "nova", **_USED},
    },
    ".local/share/opencode/opencode.db": {
        "session_v2": {
            "id": "s",
            "parent_id": "s",
            "directory": "/w",
            "model": "{}",
            "time_created": 1,
            "tokens_input": 1,
        },
        "message": {
            "id": "m",
            "session_id": "s",
            "time_created": 1,
            "time_updated": 1,
            "data": hosts.opencode(),
        },
    },
}


@pytest.mark.parametrize("name", DATABASES)
def test_any_value_in_a_database_gives_a_count_or_a_counted_fault(new_user, name):
    cells = [(table, column) for table, row in DATABASES[name].items() for column in row]
    cases = [(cell, value) for cell in cells for value in (None, -1, 1.5, 2**63 - 1, "", "x\0", b"\xff")]
    for (changed, column), value in random.Random(name).sample(cases, 40):
        user = new_user()
        for table, row in DATABASES[name].items():
            row = {**row, column: value} if table == changed else row
            hosts.sql(user.root / name, f"CREATE TABLE {table} ({', '.join(row)})")
            hosts.sql(
                user.root / name, f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()]
            )
        report = user.report()
        assert report.totals["calls"] or report.notes, (column, value)
        assert not any("cannot read" in note for note in report.notes), (column, value)
