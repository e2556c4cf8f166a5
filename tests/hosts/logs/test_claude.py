from itertools import permutations

import pytest

from tests.hosts.logs.made_up import at, jsonl, reply, use, write


@pytest.mark.parametrize("request_id", ["r1", None])
@pytest.mark.parametrize("outputs", sorted(set(permutations([4, 4, 120]))))
def test_the_largest_of_a_responses_lines_is_kept(user, outputs, request_id):
    lines = [reply("m1", 20, n, requestId=request_id, timestamp=at(i)) for i, n in enumerate(outputs)]
    write(user.claude / "s1.jsonl", *lines)
    assert user.buckets() == (20, 0, 0, 120)
    assert user.report().totals["calls"] == 1


def test_a_gateway_that_reuses_ids(user):
    write(user.claude / "s1.jsonl", *(reply("m", size, 5, requestId=None) for size in (100, 200)))
    write(user.claude / "s2.jsonl", reply("m", 100, 5, requestId=None, sessionId="s2"))
    write(user.claude / "s1/subagents/agent-a.jsonl", reply("m", 50, 5, requestId=None, isSidechain=True))
    assert user.tokens("session") == {"s1": 365, "s2": 105}


@pytest.mark.parametrize("origin", [{}, {"requestSessionId": "s1"}])
def test_a_fork_behind_a_gateway_pays_only_for_its_own_turns(user, origin):
    def turn(name, size, **line):
        blocks = enumerate(((2, None), (5, "end_turn")))
        shared = {"requestId": None, "content": [use(name, "Read")], **line}
        return [
            reply(name, size, out, stop=stop, uuid=f"{name}-{at}", **shared) for at, (out, stop) in blocks
        ]

    write(user.claude / "s1.jsonl", *turn("a", 100))
    write(
        user.claude / "s2.jsonl", *turn("a", 100, sessionId="s2", **origin), *turn("b", 200, sessionId="s2")
    )
    assert user.tokens("session") == {"s1": 105, "s2": 205}
    assert user.report("tool").totals["calls"] == 2


def test_a_compaction_is_paid_for(user):
    def line(name, source="compact", **half):
        call = {"type": "model_call", "source": source, **half}
        return {"attachment": call, "uuid": name, "timestamp": at(), "sessionId": "s1", "cwd": "/w/shop"}

    came = {"usage": {"input_tokens": 1000, "cache_read_input_tokens": 50_000, "output_tokens": 300}}
    path = write(
        user.claude / "s1/subagents/model-calls/calls.jsonl.record", line("a", sent={"model": "nova"})
    )
    write(user.claude / "s1.jsonl", reply("m1", 100))
    write(user.claude / "s1.jsonl.bak", reply("m2", 100))
    assert user.report().notes == []
    write(path, line("b", came=came), line("c", "other", came=came), mode="a")
    assert user.tokens("subagent") == {"(main)": 100, "compaction": 51_300}
    (row,) = user.report("session").rows
    assert (row["name"], row["projects"], row["cost_usd"]) == ("s1", ["shop"], 0.0152)
    assert user.report("tool").totals["cost_usd"] == 0.0152


def test_subagents_in_nested_folders(user):
    write(user.claude / "s1.jsonl", reply("m1", 100))
    write(user.claude / "s1/subagents/agent-a.jsonl", reply("m2", 60, isSidechain=True))
    write(user.claude / "s1/subagents/workflows/w/agent-b.jsonl", reply("m3", 40, sessionId=None))
    (row,) = user.report("session").rows
    assert (row["name"], row["total_tokens"], row["subagents"]) == ("s1", 200, 2)
    assert user.tokens("subagent") == {"(main)": 100, "agent-a": 60, "agent-b": 40}


def test_output_that_was_never_finished_is_a_lower_bound(user, box):
    long, short = ([{"type": "text", "text": text}] for text in ("word " * 500, "Done."))
    path = user.claude / "s1/subagents/agent-a.jsonl"
    write(path, reply("m1", 10, 2, content=long, stop=None), reply("m2", 10, 2, content=short, stop=None))
    shown = box.cli("usage", "report")
    assert " 4+ " in shown.stdout
    assert "tokens are a lower bound: the final count of 1 call never came" in shown.stderr
    write(path, reply("m1", 10, 600, content=long), mode="a")
    totals = user.report().totals
    assert (totals["output_tokens"], totals["partial_calls"]) == (602, 0)


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_sidechains_replay_yields_to_the_parent(user, parent_first):
    replay = reply("m1", 5000, requestId="other", isSidechain=True)
    files = [("s1.jsonl", [reply("m1", 100)]), ("agent-a.jsonl", [replay, reply("m2", 7, isSidechain=True)])]
    for name, lines in files[:: 1 if parent_first else -1]:
        write(user.claude / name, *lines)
        found = user.tokens("subagent")
    assert found == {"(main)": 100, "agent-a": 7}


def test_a_progress_line_and_the_subagents_own_count_once(user):
    nested = [{"type": "progress", "sessionId": "s1", "data": {"agentId": "a", "message": reply(name, 60)}}
              for name in ("m2", "m3")]  # fmt: skip
    write(user.claude / "s1.jsonl", reply("m1", 100), *nested)
    write(user.claude / "s1/subagents/agent-a.jsonl", reply("m2", 60, isSidechain=True))
    assert user.tokens("subagent") == {"(main)": 100, "agent-a": 120}


def test_a_resumed_sessions_copies_stay_with_the_original(user):
    write(user.claude / "z.jsonl", reply("m1", 100, sessionId="z"))
    write(user.claude / "a.jsonl", reply("m1", 100, sessionId="a"), reply("m2", 40, sessionId="a"))
    assert user.tokens("session") == {"z": 100, "a": 40}


def test_advisors_count_under_their_own_model_and_synthetic_messages_not_at_all(user):
    iterations = [
        {"type": "message", "input_tokens": 100},
        {"type": "advisor_message", "model": "sage", "input_tokens": 900, "output_tokens": 50},
    ]
    advised = reply("m1", 100, usage={"iterations": iterations})
    write(user.claude / "s1.jsonl", advised, advised, reply("m2", 5, model="<synthetic>"), reply("m3"))
    assert user.tokens("model") == {"nova": 100, "sage": 950}


def test_the_project_is_where_the_session_began(user):
    write(user.claude / "s1.jsonl", reply("m1", 1, cwd="/w/shop/src/cart"))
    write(user.claude.with_name("C--work-my-app") / "s2.jsonl", reply("m2", 2, cwd="C:\\work\\my.app\\lib"))
    write(user.claude.with_name("-secret-path") / "s3.jsonl", reply("m3", 4, cwd=None))
    assert user.tokens("project") == {"shop": 1, "my.app": 2, "(unknown)": 4}


def test_both_default_folders_or_those_listed(user):
    for at_, folder in enumerate((".claude", ".config/claude", "a", "b", "c,d")):
        write(user.root / folder / "projects/p/s.jsonl", reply(folder, 10**at_))
    assert user.buckets()[0] == 11
    user.env["CLAUDE_CONFIG_DIR"] = f"~/a, {user.root}/b"
    assert user.buckets()[0] == 1111
    user.env["CLAUDE_CONFIG_DIR"] = f"{user.root}/c,d"
    assert user.buckets()[0] == 11111


GOOD = jsonl(reply("m2", 10)).encode()


@pytest.mark.parametrize(
    ("data", "skipped"),
    [
        (b"\xef\xbb\xbf" + GOOD, 0),
        (GOOD.replace(b"\n", b"\r\n\r\n"), 0),
        (GOOD.replace(b",", b", ").replace(b'":', b'": '), 0),
        (GOOD.replace(b'"content":[]', b'"content":"half \\ud83d"'), 0),
        (GOOD.replace(b"shop", b"sh\xf6p"), 0),
        (GOOD.replace(b'"output_tokens":0', b'"output_tokens":null'), 0),
        (GOOD[:-1], 0),
        (GOOD[:-20] + b"\n" + GOOD, 1),
        (GOOD[:-20] + GOOD, 1),
        (b"\0" * 100 + GOOD, 1),
        (jsonl(reply("m9", -5)).encode() + GOOD, 1),
        (jsonl(reply("m9", 10**30)).encode() + GOOD, 1),
        (jsonl(reply("m9", "many")).encode() + GOOD, 1),
        (jsonl(reply("m9", 5, timestamp=None)).encode() + GOOD, 1),
        (jsonl(reply("m9", 5, timestamp="9999-12-31T23:59:59Z")).encode() + GOOD, 1),
        (b'{"output_tokens":' + b"[" * 100_000 + b"\n" + GOOD, 1),
        (b'["output_tokens"]\n' + GOOD, 1),
    ],
    ids=range(17),
)
def test_an_odd_or_bad_line_loses_nothing_else(user, data, skipped):
    write(user.claude / "s1.jsonl").write_bytes(data + jsonl(reply("m3", 100)).encode())
    report = user.report()
    assert report.totals["input_tokens"] == 110
    assert sum("skipped 1 unreadable record" in note for note in report.notes) == skipped
    assert report.totals["mismatched_calls"] == skipped


def test_a_line_past_the_limit_is_skipped_and_reported(user, monkeypatch):
    monkeypatch.setattr("agenthood.hosts.logs.readers.MAX_RECORD_BYTES", 100_000)
    huge = reply("m2", 10, content=["x" * 500_000])
    write(user.claude / "s1.jsonl", reply("m1", 1), huge, reply("m3", 100, content=["x" * 90_000]))
    report = user.report()
    assert report.totals["input_tokens"] == 101
    assert "skipped 1 unreadable record" in report.notes[0]
