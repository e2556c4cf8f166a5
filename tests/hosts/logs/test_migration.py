"""An index that release 0.1.0 wrote from `old_logs`, under /tmp/user. It must never be written again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agenthood.hosts.logs.records import digest
from agenthood.store.database import stored_version
from tests.hosts.logs import test_hosts as hosts
from tests.hosts.logs.made_up import at, opening, reply, token_count, usage_record, write

PROGRAMS = Path(__file__).parent / "programs"

FIXTURE = Path(__file__).with_name("usage-v1-hosts.db")
# What `usage report --json` of 0.1.0 said: each host's calls, tokens and cost. It had $0.01775 for
# Claude Code, with no price for fast mode; that request's stored tier now makes it six times as dear.
REPORTED = {
    "claude-code": (3, 1517, 0.044),
    "opencode": (1, 575, None),
    "codex": (2, 340, 0.000375),
    "qwen-code": (2, 330, None),
    "gemini-cli": (1, 140, None),
    "pi": (1, 136, None),
    "copilot-cli": (3, 106, None),
    "goose": (1, 30, None),
    "amp": (1, 1, None),
}


def old_logs(root):
    """Each log, with its host."""
    advice = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 500}
    usage = {"speed": "fast", "iterations": [advice], "server_tool_use": {"web_search_requests": 1}}
    claude = reply("m1", 1000, 10, model="claude-opus-4-6", usage=usage, gitBranch="main")
    replay = reply("m1", 1000, 10, model="claude-opus-4-6", requestId="other")
    codex = usage_record("r1", 300), token_count(300, 300), usage_record("compaction", 9000)
    thread = {"messages": [{"usage": {"timestamp": at(), "inputTokens": 1}}]}
    files = {
        ".claude/projects/-w-shop/s1.jsonl": ("claude-code", claude),
        ".claude/projects/-w-shop/s1/subagents/agent-a.jsonl": ("claude-code", replay, reply("m2", 7)),
        ".codex/sessions/a.jsonl": ("codex", opening("a", model="gpt-5"), *codex),
        ".codex/sessions/b.jsonl": (
            "codex",
            opening("b", forked_from_id="a"),
            codex[1],
            token_count(340, 40),
        ),
        ".gemini/tmp/shop/chats/s.jsonl": ("gemini-cli", hosts.gemini("g")),
        ".copilot/session-state/s/events.jsonl": (
            "copilot-cli",
            hosts.shutdown("a", 100, 1, 2),
            hosts.usage_record(1, 5),
        ),
        ".qwen/projects/p/chats/s.jsonl": ("qwen-code", hosts.qwen("a", 150), hosts.qwen("b", 180)),
        ".pi/agent/sessions/a.jsonl": ("pi", hosts.pi(1, 100)),
        ".local/share/amp/threads/T.json": ("amp", json.dumps(thread)),
        ".local/share/opencode/storage/message/s/m.json": ("opencode", hosts.opencode()),
    }
    for name, (_, *lines) in files.items():
        write(root / name, *lines)
    hosts.sql(
        root / (goose := ".local/share/goose/sessions/sessions.db"),
        f"""CREATE TABLE sessions AS SELECT 's' AS id, '{at()}' AS created_at, 30 AS input_tokens;
        CREATE TABLE usage_ledger (session_id, created_timestamp, input_tokens);
        INSERT INTO usage_ledger VALUES ('s', '{at()}', 10), ('s', '{at()}', 20)""",
    )
    return {goose: "goose", **{name: host for name, (host, *_) in files.items()}}


@pytest.fixture
def index(user):
    user.prices = {}
    (path := user.root / ".agenthood/ledger/usage.db").parent.mkdir(parents=True)
    return shutil.copyfile(FIXTURE, path)


def reported(user):
    return {row["name"]: (row["calls"], row["total_tokens"], row["cost_usd"]) for row in user.report().rows}


def test_it_opens_whole_when_its_logs_are_gone(user, index):
    assert reported(user) == REPORTED
    assert user.tokens("tier")["fast"] == 1010 and user.tokens("project")["shop"] == 1997
    assert stored_version(index) == 3


@pytest.mark.parametrize("moved", [False, True], ids=["in place", "moved"])
def test_logs_that_are_still_there_add_only_what_was_missed(user, new_user, index, moved):
    with closing(sqlite3.connect(index)) as db, db:
        for name, host in old_logs(user.root).items():  # a file is known by a hash of its path
            ids = [digest(f"{host} False {root}/{name}") for root in (user.root, "/tmp/user")]
            for table in () if moved else ("cursors", "turns"):
                assert db.execute(f"UPDATE {table} SET file = ? WHERE file = ?", ids).rowcount
    calls, tokens, cost = REPORTED["codex"]
    gained = {"codex": (calls + 1, tokens + 9000, pytest.approx(cost + 0.01125)), "goose": (2, 30, None)}
    assert reported(user) == {**REPORTED, **gained}
    if not moved:
        (fresh := new_user()).prices = {}
        old_logs(fresh.root)
        assert user.report("session", "branch").document() == fresh.report("session", "branch").document()


def test_a_migration_that_is_killed_at_each_statement_loses_nothing(user, box, index):
    assert 30 < int(box.python(PROGRAMS / "killed_migration.py").stdout) < 199
    assert reported(user) == REPORTED
