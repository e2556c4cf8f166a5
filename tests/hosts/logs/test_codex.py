import pytest

from tests.hosts.logs.made_up import opening, rollout, token_count, usage_record, write

SPAWNED = {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
HISTORY = [(100, 100), (300, 200)]


def history(*seconds):
    return [token_count(*counts, at) for counts, at in zip(HISTORY, seconds, strict=True)]


@pytest.mark.parametrize(
    ("events", "total"),
    [
        ([(200, 200), (200, 200), (350, 150)], 350),
        ([(200, None), (200, None), (350, None)], 350),
        ([(None, 200), (None, 200)], 400),
        ([(100, 100), (300, 200), (100, 100), (300, 200)], 600),
        ([(300, None), (100, None), (150, None)], 350),
    ],
    ids=["repeated", "only totals", "only last", "started again", "a fall is no negative"],
)
def test_running_totals(user, events, total):
    lines = [token_count(*counts, seconds=at) for at, counts in enumerate(events)]
    write(user.codex / "a.jsonl", opening("a"), rollout("event_msg", type="token_count", info=None), *lines)
    assert user.tokens("session") == {"a": total}


def test_cache_and_reasoning_are_inside_their_figures(user):
    line = token_count((100, 60, 50), (100, 60, 50))
    line["payload"]["info"]["last_token_usage"].update(
        reasoning_output_tokens=30, cache_write_input_tokens=15
    )
    write(user.codex / "a.jsonl", opening("a"), line)
    assert user.buckets() == (25, 60, 15, 50)


@pytest.mark.parametrize("parent_first", [True, False])
@pytest.mark.parametrize("stamps", [(10, 20, 700), (600, 600, 700), (610, 620, 700), (600, 600, 600)])
def test_a_fork_pays_only_for_what_is_new(user, stamps, parent_first):
    child = opening("child", 600, forked_from_id="parent"), opening("parent", 600), *history(*stamps[:2])
    files = [
        ("parent", opening("parent"), *history(10, 20)),
        ("child", *child, token_count(340, 40, stamps[2])),
    ]
    for name, *lines in files[:: 1 if parent_first else -1]:
        write(user.codex / f"{name}.jsonl", *lines)
        found = user.tokens("session")
    assert found == {"parent": 300, "child": 40}


def test_a_record_that_a_fork_copies_stays_with_the_parent_whichever_is_read_first(user):
    write(user.codex / "child.jsonl", opening("child", 600, forked_from_id="parent"), usage_record("z", 300))
    user.tokens("session")
    write(user.codex / "parent.jsonl", opening("parent"), usage_record("z", 300))
    assert user.tokens("session") == {"parent": 300}


@pytest.mark.parametrize("stamps", [(10, 20), (600, 600)])
def test_a_fork_whose_parents_log_is_gone(user, stamps):
    start = opening("child", 600, forked_from_id="parent")
    write(user.codex / "child.jsonl", start, *history(*stamps), token_count(340, 40, 610))
    assert user.tokens("session") == {"child": 40}


def test_twin_subagents_a_fork_of_one_and_a_stranger_with_the_same_figures(user):
    write(user.codex / "parent.jsonl", opening("parent"), *history(10, 20))
    write(user.codex / "stranger.jsonl", opening("stranger"), *history(10, 20))
    inherited = *history(600, 600), token_count(340, 40, 600)
    for name in ("one", "two"):
        write(user.codex / f"{name}.jsonl", opening(name, 600, source=SPAWNED), *inherited)
    write(user.codex / "solo.jsonl", opening("solo", 600, source=SPAWNED), token_count(7, 7, 600))
    write(
        user.codex / "f.jsonl", opening("f", 600, forked_from_id="one"), *inherited, token_count(345, 5, 700)
    )
    assert user.tokens("session") == {"parent": 387, "stranger": 300, "f": 5}
    assert user.tokens("subagent", session="parent") == {"(main)": 300, "one": 40, "two": 40, "solo": 7}


def test_archives_are_read_and_a_moved_log_counts_once(user):
    path = write(user.codex / "a.jsonl", opening("a"), *history(10, 20))
    archive = user.root / ".codex" / "archived_sessions"
    write(archive / "a.jsonl", opening("a"), token_count(999, 999))
    write(archive / "b.jsonl", opening("b"), token_count(50, 50))
    assert user.tokens("session") == {"a": 300, "b": 50}
    path.replace(archive / "a.jsonl")
    assert user.tokens("session") == {"a": 300, "b": 50}


def test_the_model_is_the_latest_turns_even_across_scans(user):
    path = write(
        user.codex / "a.jsonl", opening("a"), token_count(100, 100), rollout("turn_context", model="b")
    )
    user.report()
    write(path, token_count(100, 100), token_count(300, None), mode="a")
    assert user.tokens("model") == {"nova": 100, "b": 200}
