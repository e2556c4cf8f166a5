"""Whatever a field of a record holds, the scan goes on and the other hosts' usage is reported."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.logs import test_hosts as hosts
from tests.sources.logs.made_up import at, jsonl, reply, result, rollout, token_count, use, write

_SEARCHED = {"server_tool_use": {"web_search_requests": 1}, "iterations": [{"type": "advisor_message"}]}
_ECHO = {
    "call_id": "c",
    "invocation": {"server": "s", "tool": "t"},
    "result": {"Ok": {"content": [{"text": "x"}]}},
}
RECORDS = {
    ".claude/projects/p/s.jsonl": [
        reply("m", 5, 5, content=[use("a", "Read")], model="claude-haiku-4-5", usage=_SEARCHED),
        result("a", [{"type": "image", "source": {"data": "AAAA"}}]),
    ],
    ".codex/sessions/a.jsonl": [
        rollout("session_meta", id="a", source={"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}),
        token_count(5, 5),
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
