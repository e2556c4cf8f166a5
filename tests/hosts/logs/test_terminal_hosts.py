"""Droid, Kimi, OpenClaw, Hermes, Mistral Vibe and Kilo's database; and odd values in all the newer hosts."""

import copy
import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.hosts.logs import test_editor_hosts as editors
from tests.hosts.logs.made_up import at, jsonl, write
from tests.hosts.logs.test_editor_hosts import NOW, database, packed

DROID = {
    "model": "custom:mine-0",
    "tokenUsage": {"inputTokens": 10, "cacheReadTokens": 500, "outputTokens": 5},
}
KIMI = {"type": "usage.record", "model": "a", "time": NOW, "usage": {"inputOther": 10, "inputCacheRead": 500}}
STATUS = {"type": "StatusUpdate", "payload": {"token_usage": {"input_other": 3, "output": 4}}}
VIBE = {
    "session_id": "old",
    "start_time": at(),
    "git_branch": "main",
    "environment": {"working_directory": "/w/shop"},
    "config": {"active_model": "a", "models": [{"name": "nova", "alias": "a"}]},
    "stats": {"session_prompt_tokens": 100, "session_cached_tokens": 60, "session_completion_tokens": 5},
}
SNAPSHOT = {"snapshot": {"session": {"tokenUsage": {"inputTokens": 1000, "cachedInputTokens": 900}}}}


def test_a_droid_session_grows_and_a_fork_starts_at_its_own_message(user):
    sessions = user.root / ".factory/sessions/-w-shop"
    write(user.root / ".factory/settings.json", {"customModels": [{"id": "custom:mine-0", "model": "nova"}]})
    header, first = {"type": "session_start", "cwd": "/w/shop"}, {"id": "m1", "timestamp": at()}
    write(sessions / "s.jsonl", header, first)
    write(sessions / "s.settings.json", {**DROID, "tokenUsage": {"inputTokens": 1}})
    assert user.buckets() == (1, 0, 0, 0)
    write(sessions / "child.jsonl", {**header, "callingSessionId": "s"}, first)
    write(sessions / "fork.jsonl", {**header, "forkedAtMessageId": "m1"}, first, {"timestamp": at(86_400)})
    for name in ("s", "child", "fork"):
        write(sessions / f"{name}.settings.json", {**DROID, "inclusiveTokenUsage": {"inputTokens": 999}})
    assert user.tokens("session") == {"s": 1030, "fork": 515}
    assert user.tokens("day") == {"2026-04-02": 1030, "2026-04-03": 515}
    assert user.tokens("model") == {"nova": 1545} and user.tokens("project") == {"shop": 1545}


def test_kimi_resolves_its_alias_and_a_forks_copies_stay_with_the_original(user):
    root = user.root / ".kimi-code"
    write(root / "config.toml", '[models.a]\nmodel = "nova"\n')
    for name, more in (("fork", {"forkedFrom": "session_s"}), ("s", {})):
        session = root / "sessions/wd_shop" / f"session_{name}"
        write(
            session / "state.json",
            {"cwd": "/w/shop", "agents": {"a1": {"labels": {"profileName": "explore"}}}, **more},
        )
        write(session / "agents/main/wire.jsonl", KIMI)
        write(session / "agents/a1/wire.jsonl", {**KIMI, "time": NOW + 1})
    assert user.tokens("session") == {"s": 1020} and user.tokens("model") == {"nova": 1020}
    assert user.tokens("subagent_type")["explore"] == 510


def test_the_older_kimi_counts_a_subagent_once(user):
    session = user.root / ".kimi/sessions" / hashlib.md5(b"/w/shop").hexdigest() / "s"
    write(user.root / ".kimi/kimi.json", {"work_dirs": [{"path": "/w/shop"}]})
    nested = {"type": "SubagentEvent", "payload": {"agent_id": "a1", "event": STATUS}}
    write(
        session / "wire.jsonl",
        *({"timestamp": NOW / 1000 + n, "message": m} for n, m in enumerate((STATUS, nested))),
    )
    write(session / "subagents/a1/wire.jsonl", {"timestamp": NOW / 1000 + 0.9, "message": STATUS})
    assert user.tokens("project") == {"shop": 14} and user.tokens("subagent")["a1"] == 7


def claw_event(seconds):
    message = {"role": "assistant", "model": "nova", "usage": {"input": 10, "cacheRead": 500}}
    return {"type": "message", "timestamp": at(seconds), "message": message}


@pytest.mark.extended
def test_openclaw_counts_an_event_once_wherever_it_is_kept(user):
    agent, insert = (
        user.root / ".openclaw/agents/main",
        "INSERT INTO transcript_events VALUES ('s', ?, ?, ?, ?)",
    )
    header, path = {"type": "session", "id": "s", "cwd": "/w/shop"}, agent / "agent/openclaw-agent.sqlite"
    schema = "CREATE TABLE transcript_events (session_id, seq, created_at, event_json, event_zstd)"
    database(
        path, schema, (insert, [0, 1, jsonl(header), None]), (insert, [1, 2, jsonl(claw_event(1)), None])
    )
    assert user.tokens("project") == {"shop": 510}
    database(
        path,
        "DELETE FROM transcript_events WHERE seq = 1",
        (insert, [2, 3, None, packed(jsonl(claw_event(2)))]),
    )
    assert user.tokens("project") == {"shop": 1020}
    write(agent / "sessions/s.jsonl.reset.2026-04-02", header, claw_event(1), claw_event(3))
    write(agent / "sessions/s.trajectory.jsonl", claw_event(9))
    rows = (
        {"kind": "event", "row": {"event_json": json.dumps(each)}}
        for each in (header, claw_event(2), claw_event(4))
    )
    write(agent / "sessions/cold/a.jsonl.zst").write_bytes(packed(jsonl(*rows)))
    assert user.tokens("session") == {"s": 2040}


@pytest.mark.parametrize("folder", [".hermes", ".hermes/profiles/work", "AppData/Local/hermes"])
def test_hermes_splits_a_session_by_model_once_it_can(user, folder):
    path, start = user.root / folder / "state.db", NOW / 1000
    sums = "model, input_tokens, cache_read_tokens"
    database(
        path,
        f"""CREATE TABLE sessions (id, source, parent_session_id, started_at, cwd, {sums});
        INSERT INTO sessions VALUES ('s', 'cli', NULL, {start}, '/w/shop', 'nova', 100, 900),
            ('child', 'subagent', 's', {start}, NULL, 'nova', 7, 0),
            ('odd', 'cli', NULL, 'soon', NULL, '', 1, 1)""",
    )
    assert user.tokens("session") == {"s": 1007}
    database(
        path,
        f"""CREATE TABLE session_model_usage (session_id, task, {sums});
        UPDATE sessions SET input_tokens = 150 WHERE id = 's';
        INSERT INTO session_model_usage VALUES ('s', '', 'nova', 100, 900), ('s', '', 'other', 30, 0),
            ('s', 'compression', 'small', 4, 0)""",
    )
    assert user.tokens("model") == {"nova": 1027, "other": 30, "small": 4}
    assert user.tokens("project") == {"shop": 1061}


def test_vibe_has_its_sum_in_its_metadata_or_its_latest_snapshot(user):
    sessions = user.root / ".vibe/logs/session"
    write(sessions / "session_1/meta.json", VIBE)
    write(sessions / "session_1/agents/explore_1/meta.json", {**VIBE, "session_id": "child"})
    write(sessions / "unified/new/meta.json", {**VIBE, "session_id": "new", "stats": {}, "config": None})
    assert user.tokens("session") == {"old": 210}
    write(sessions / "unified/new/generations/02/projection-state.json", SNAPSHOT)
    write(
        sessions / "unified/new/generations/02/runtime-state.json",
        {"session_metadata": {"active_model": "b"}},
    )
    write(user.root / ".vibe/config.toml", 'models = [{name = "nova", alias = "b"}]')
    write(sessions / "unified/new/CURRENT", {"generation": "02"})
    assert user.buckets() == (180, 1020, 0, 10)
    assert user.tokens("model") == {"nova": 1210} and user.tokens("branch") == {"main": 1210}


def test_kilos_database_is_read_as_its_own(user):
    data = json.dumps({"modelID": "nova", "time": {"created": NOW}, "tokens": {"input": 40, "output": 2}})
    script = "CREATE TABLE message (id, session_id, data)"
    database(user.data / "kilo/kilo.db", script, ("INSERT INTO message VALUES ('m', 's', ?)", [data]))
    assert user.tokens("platform") == {"kilo": 42}


_STORAGE = ".config/Code/User/workspaceStorage/a"
_TASK = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks/t"
RECORDS = {
    f"{_STORAGE}/workspace.json": [{"folder": "file:///w/shop"}],
    f"{_STORAGE}/chatSessions/s.jsonl": [
        {"kind": 0, "v": {"requests": [editors.chat_turn(0, 1, 1)]}},
        {"kind": 2, "k": ["requests"], "i": 1, "v": [{"timestamp": NOW}]},
        {"kind": 1, "k": ["requests", 1, "modelTotals"], "v": [{"model": "nova", "inputTokens": 1}]},
    ],
    f"{_STORAGE}/GitHub.copilot-chat/debug-logs/t/main.jsonl": [editors.llm_request(0, "a")],
    f"{_TASK}/ui_messages.json": [[editors.task_row(0, 1)]],
    f"{_TASK}/api_conversation_history.json": [[editors.sent(0, "nova")]],
    f"{_TASK}/task_metadata.json": [{"model_usage": [{"ts": 1, "model_id": "nova"}]}],
    ".cline/data/sessions/s/s.messages.json": [{"messages": [editors.cline_message("a")]}],
    ".factory/settings.json": [{"customModels": [{"id": "custom:mine-0", "model": "nova"}]}],
    ".factory/sessions/p/s.settings.json": [DROID],
    ".factory/sessions/p/s.jsonl": [{"cwd": "/w"}, {"timestamp": at()}],
    ".kimi-code/sessions/w/s/agents/main/wire.jsonl": [KIMI],
    ".kimi-code/sessions/w/s/state.json": [{"cwd": "/w", "agents": {"main": {}}}],
    ".kimi/sessions/h/s/wire.jsonl": [{"timestamp": NOW / 1000, "message": STATUS}],
    ".openclaw/agents/a/sessions/cold/s.jsonl": [
        {"kind": "event", "row": {"event_json": jsonl(claw_event(0))}}
    ],
    ".vibe/logs/session/unified/s/meta.json": [VIBE],
    ".vibe/logs/session/unified/s/CURRENT": [{"generation": "1"}],
    ".vibe/logs/session/unified/s/generations/1/projection-state.json": [SNAPSHOT],
}
ODD = st.sampled_from(
    [None, True, -1, 1.5, 10**12, 10**30, "", "7", "\ud83d", "\0", "0001-01-01T00:00:00+23:00", [], [1], {}]
)


def paths_in(value, path=()):
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [each for key, child in pairs for each in ((*path, key), *paths_in(child, (*path, key)))]


@given(
    st.tuples(*(st.tuples(st.sampled_from(paths_in(each)), ODD) for each in RECORDS.values())),
    st.integers(0, len(editors.EXPORT)),
    st.sampled_from(["", '"', ",", "\n", "\0", "-", "9" * 30]),
    st.booleans(),
)
def test_no_odd_value_or_cut_stops_a_scan(new_user, changes, cut, inserted, truncated):
    user = new_user()
    write(user.root / ".openclaw/agents/b/sessions/whole.jsonl", claw_event(1))
    rest = "" if truncated else editors.EXPORT[cut:]
    write(user.root / ".agenthood/cursor/a.csv", editors.EXPORT[:cut] + inserted + rest)
    for (name, records), ((*path, last), value) in zip(copy.deepcopy(RECORDS).items(), changes, strict=True):
        parent = records
        for key in path:
            parent = parent[key]
        parent[last] = value
        write(user.root / name, jsonl(*records)[: cut if truncated else None])
    assert user.tokens("session")["whole"] == 510
