import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenthood.config.settings import Price
from agenthood.errors import LedgerError
from agenthood.hosts.agents.claude import usage as claude
from agenthood.hosts.logs import pricing, workers
from tests.hosts.logs.made_up import (
    at,
    busy_months,
    jsonl,
    opening,
    reply,
    result,
    rollout,
    token_count,
    usage_record,
    use,
    write,
)

VERSION_1 = Path(__file__).with_name("usage-v1.db")


def index_of(user):
    return user.root / ".agenthood" / "ledger" / "usage.db"


def test_a_second_scan_reads_only_what_is_new(user, monkeypatch):
    path = write(user.claude / "s1.jsonl", reply("m1", 100))
    user.report()
    seen, take = [], claude.Transcript.take
    monkeypatch.setattr(
        claude.Transcript, "take", lambda *given: seen.append(given[1].message.id) or take(*given)
    )
    before = index_of(user).read_bytes()
    assert user.buckets()[0] == 100
    assert index_of(user).read_bytes() == before
    line = jsonl(reply("m2", 20))
    write(path, line[:-30], mode="a")
    assert user.report().notes == []
    write(path, line[-30:], mode="a")
    assert user.buckets()[0] == 120
    assert seen == ["m2"]


@pytest.mark.parametrize(
    ("rewritten", "total"),
    [
        ([reply("m1", 100), reply("m2", 10)], 110),
        ([reply("m1", 100), reply("m2", 5), reply("m3", 1000)], 1105),
        ([reply("m3", 1000)], 1120),
        ([], 120),
    ],
    ids=["same size", "longer", "shorter", "emptied"],
)
def test_a_rewritten_file_corrects_its_turns_and_loses_none(user, rewritten, total):
    path = write(user.claude / "s1.jsonl", reply("m1", 100), reply("m2", 20))
    user.report()
    write(path, *rewritten)
    assert user.buckets()[0] == total


def test_history_outlives_the_logs_and_a_restored_log_counts_once(user):
    write(user.claude / "s1.jsonl", reply("m1", 100))
    user.report()
    shutil.rmtree(user.root / ".claude")
    assert user.buckets()[0] == 100
    write(user.claude / "restored.jsonl", reply("m1", 100))
    assert user.buckets()[0] == 100


def test_a_newer_reader_reads_old_files_again(user, monkeypatch):
    write(user.claude / "s1.jsonl", reply("m1", 100))
    with monkeypatch.context() as older:
        older.setattr(claude.Transcript, "VERSION", 0)
        older.setattr(claude.AnthropicUsage, "buckets", lambda *_: claude.Usage(999))
        assert user.buckets()[0] == 999
    assert user.buckets()[0] == 100


def test_a_price_added_later_applies_to_indexed_turns(user):
    hour = {"cache_creation": {"ephemeral_5m_input_tokens": 400_000, "ephemeral_1h_input_tokens": 600_000}}
    path = write(user.claude / "s1.jsonl", reply("m1", 0, 0, 0, 10**6, usage=hour))
    prices, user.prices = user.prices, {}
    report = user.report()
    assert (report.totals["cost_usd"], report.totals["unpriced_calls"]) == (None, 1)
    assert len(report.notes) == 1 and "no price is known for nova" in report.notes[0]
    path.unlink()
    user.prices = prices
    assert user.report().totals["cost_usd"] == 3.40
    user.prices = {"nova": Price(input=1, output=1)}
    assert user.report().totals["cost_usd"] == 1


def test_a_new_price_list_applies_to_indexed_turns(user, monkeypatch):
    write(user.claude / "s1.jsonl", reply("m1", 1000, model="claude-sonnet-4-5"))
    with monkeypatch.context() as older:
        older.setattr(pricing, "_edition", lambda: "older")
        older.setattr(pricing._listed, "quote", lambda *_: (None, False))
        assert user.report().totals["cost_usd"] is None
    assert user.report().totals["cost_usd"] == 0.003


def test_a_new_turn_of_a_known_model_is_priced_without_loading_the_list(box, user):
    def report(name, **more):
        write(user.claude / "s1.jsonl", reply(name, 100_000, model="claude-haiku-4-5", **more), mode="a")
        done = box.cli("usage", "report", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
        return json.loads(done.stdout)["totals"]["cost_usd"], "genai_prices" in done.stderr

    assert report("m1") == (0.1, True)
    assert report("m2") == (0.2, False)
    assert report("m3", usage={"server_tool_use": {"web_search_requests": 1}}) == (0.31, False)


@pytest.mark.parametrize("block", [1, 97, 4096])
def test_no_block_size_loses_a_line_or_reads_a_half_written_one(user, monkeypatch, block):
    monkeypatch.setattr("agenthood.hosts.logs.readers._BLOCK", block)
    write(path := user.claude / "s1.jsonl", *(reply(f"m{number}", 10) for number in range(30)))
    whole = path.read_bytes()
    for end, calls in ((len(whole) - 40, 29), (len(whole) - 1, 30), (len(whole), 30)):
        path.write_bytes(whole[:end])
        report = user.report()
        assert report.totals["calls"] == calls and not any("unreadable" in note for note in report.notes)


def test_each_turn_has_the_price_of_its_date_its_size_and_its_searches(user):
    for name, day in (("may", "2025-05-01"), ("july", "2025-07-01")):  # o3 became cheaper in June
        line = {**token_count(10**6, 10**6), "timestamp": f"{day}T00:00:00Z"}
        write(user.codex / f"{name}.jsonl", opening(name, model="o3"), line)
    sonnet = {"model": "claude-sonnet-4-5", "timestamp": "2025-11-01T00:00:00Z"}
    write(
        user.claude / "s.jsonl",
        *(reply(name, 150_000, sessionId="short", **sonnet) for name in "ab"),
        reply("c", 300_000, sessionId="long", **sonnet),
        reply("d", 1000, sessionId="web", usage={"server_tool_use": {"web_search_requests": 2}}, **sonnet),
    )
    costs = {row["name"]: row["cost_usd"] for row in user.report("session").rows}
    assert costs == {"may": 10, "july": 2, "short": 0.9, "long": 1.8, "web": 0.023}


def test_the_index_holds_no_content_and_no_path(user, box):
    secret = "hushhush"
    call = use(f"id-{secret}", "Read", {"path": secret})
    line = reply("m1", 9, content=[call], cwd=f"/{secret}/shop", model=f"/{secret}/tiny.gguf")
    write(user.claude.with_name(f"-{secret}-shop") / "s1.jsonl", line, result(call["id"], secret))
    item = rollout("response_item", type="function_call", name="shell", call_id="c", arguments=secret)
    write(
        user.codex / secret / "a.jsonl",
        opening("a", model="/w/nova").replace("/w/", f"/{secret}/"),
        token_count(5, 5),
        item,
    )
    assert len(user.report("tool").rows) == 3
    assert user.tokens("model") == {"tiny.gguf": 9, "nova": 5}
    stored = box.stored_bytes()
    assert b"shop" in stored and secret.encode() not in stored and str(user.root).encode() not in stored
    assert index_of(user).stat().st_mode & 0o077 == 0


def test_a_bedrock_profile_is_priced_and_its_account_is_not_kept(user, box):
    profile = "inference-profile/global.anthropic.claude-haiku-4-5-20251001-v1:0"
    write(
        user.claude / "s1.jsonl", reply("m1", 1000, model=f"arn:aws:bedrock:us-east-1:123456789012:{profile}")
    )
    assert user.report().totals["cost_usd"] == 0.001 and b"123456789012" not in box.stored_bytes()


def test_several_cores_give_the_same_index_as_one(user, box):
    totals = busy_months(user.root / ".claude", 6)
    expected = json.loads(json.dumps(user.report("session").document()))
    assert user.buckets() == tuple(totals) and workers.BYTES_PER_WORKER > 6 * 10**6
    command = (
        Path(__file__).parent / "programs" / "several_workers.py",
        "usage",
        "report",
        "--by",
        "session",
    )
    for dying in (None, "1"):
        shutil.rmtree(box.home)
        assert json.loads(box.python(*command, "--json", env={"DYING": dying}).stdout) == expected


def test_an_index_of_format_version_1_opens(user):
    """The fixture was written from made-up logs, and must never be written again."""
    index_of(user).parent.mkdir(parents=True)
    shutil.copyfile(VERSION_1, index_of(user))
    assert user.tokens("session") == {"s1": 2220, "parent": 300, "child": 40}
    assert user.report().totals["cost_usd"] == 0.00528
    read = user.report("tool").rows[0]
    assert (read["name"], read["calls"], read["carried_tokens"]) == ("Read", 1, 138)
    write(user.claude / "s1.jsonl", reply("t1", 1000, 10), reply("t3", 5))
    assert user.tokens("platform")["claude-code"] == 2225


def test_a_damaged_or_newer_index_is_refused_and_left_alone(user):
    write(user.claude / "s1.jsonl", reply("m1", 100))
    user.report()
    with closing(sqlite3.connect(index_of(user))) as db:
        db.execute("PRAGMA user_version = 99")
    for content, message in (
        (index_of(user).read_bytes(), "format version 99"),
        (b"junk" * 2000, "is damaged"),
    ):
        index_of(user).write_bytes(content)
        with pytest.raises(LedgerError, match=message):
            user.report()
        assert index_of(user).read_bytes() == content


def _claude_line(kind, name, size, seconds, side):
    if kind == "result":
        return jsonl(result(name, " the" * size, isSidechain=side))
    if kind == "compact":
        return jsonl({"type": "system", "subtype": "compact_boundary"})
    line = jsonl(
        reply(name, 500, size, content=[use(name, f"tool-{name}")], timestamp=at(seconds), isSidechain=side)
    )
    return line[: size % 200] + "\n" if kind == "torn" else line


claude_lines = st.builds(
    _claude_line,
    st.sampled_from(["reply", "reply", "reply", "result", "compact", "torn"]),
    st.sampled_from("abcd"),
    st.integers(1, 300),
    st.integers(0, 200_000),
    st.booleans(),
)
figures = st.sampled_from([None, 100, 300, 340])
codex_lines = st.one_of(
    st.builds(token_count, figures, figures, st.integers(0, 3)),
    st.builds(usage_record, st.sampled_from("xyz"), st.sampled_from([100, 300]), st.integers(0, 3)),
    st.builds(rollout, st.just("compacted")),
    st.builds(rollout, st.just("turn_context"), model=st.sampled_from(["nova", "other"])),
    st.builds(
        rollout,
        st.just("response_item"),
        type=st.sampled_from(["function_call", "function_call_output"]),
        call_id=st.sampled_from("ab"),
        output=st.just("done"),
    ),
).map(jsonl)


@settings(max_examples=40)
@given(
    st.lists(claude_lines, max_size=12),
    st.lists(codex_lines, max_size=8),
    st.lists(codex_lines, max_size=8),
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 1500)), max_size=8),
)
def test_an_incremental_scan_equals_a_fresh_one(new_user, session, parent, child, appends):
    """However the files' bytes arrive between scans."""
    stepwise, fresh = new_user(), new_user()
    texts = [
        "".join(session),
        opening("p") + "".join(parent),
        opening("c", forked_from_id="p") + "".join(child),
    ]

    def paths(user):
        return user.claude / "s1.jsonl", user.codex / "p.jsonl", user.codex / "c.jsonl"

    for path, text in zip(paths(fresh), texts, strict=True):
        write(path, text)
    for which, size in [*appends, *((each, 10**6) for each in range(3))]:
        write(paths(stepwise)[which], texts[which][:size], mode="a")
        texts[which] = texts[which][size:]
        stepwise.report("tool")
    for by in ("day", "model", "subagent", "tool"):
        assert stepwise.report(by).document() == fresh.report(by).document()
