"""Tool calls, read from requests: each once, whatever is done to the history."""

from collections import Counter
from pathlib import Path

import pytest

from agenthood import count_tokens
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

PROGRAMS = Path(__file__).parent / "programs"


def asks(*ids, **usage):
    return Answer(calls=[(id, "poll", {"job": 7}) for id in ids], **usage)


def growing(*ids):
    """A call for each id and then an answer, where each call takes 5 tokens and each result 30."""
    usage = [{"fresh": 50 + 35 * at, "cached": 0, "output": 5} for at in range(len(ids) + 1)]
    return [*(asks(id, **each) for id, each in zip(ids, usage, strict=False)), Answer(**usage[-1])]


def unique(number):
    return f"call_{number:024}"


def calls(box, scope="call"):
    return [row for row in box.steps("call", "tool_defs", "hook") if row["scope"] == scope]


def per_member(box):
    return Counter(row["member"] for row in calls(box))


@pytest.mark.extended
@pytest.mark.parametrize("name", [unique, lambda _: "call_0", lambda _: ""], ids=["unique", "reused", "none"])
def test_each_call_counts_once_however_history_is_edited(box, provider, metered, name):
    edits = ("whole", "again", "window", "cleared", "marked")
    for at in range(len(edits)):
        numbers = iter(range(10 * at, 10 * at + 5))
        provider.script += [asks(*(name(next(numbers)) for _ in range(count))) for count in (1, 2, 1, 1)]
        provider.script += [Answer()] * 2
    metered(PROGRAMS / "edited_histories.py")
    assert per_member(box) == dict.fromkeys(edits, 5)
    sizes = {
        (row["name"], row["input_bytes"], row["input_tokens"], row["output_tokens"]) for row in calls(box)
    }
    assert sizes == {("poll", 9, count_tokens('{"job":7}').tokens, 1)}
    defined = Counter((row["member"], row["name"]) for row in calls(box, "tool_defs"))
    assert defined == {(member, tool): 1 for member in edits for tool in ("poll", "unused")}


@pytest.mark.parametrize("id", [unique(1), "call_0"])
def test_a_request_that_is_sent_again_has_no_new_call(box, provider, metered, id):
    provider.script += [asks(id), Raw({}, 500), Answer(), Answer()]
    metered(PROGRAMS / "request_sent_again.py")
    assert len(calls(box)) == 1


@pytest.mark.extended
def test_history_from_another_process_is_not_new(box, provider, metered):
    provider.script += [asks(unique(1)), asks(unique(2)), asks(unique(3)), Answer()]
    saved = metered(PROGRAMS / "saved_history.py", "three steps")
    metered(PROGRAMS / "saved_history.py", "resume", input=saved)
    assert per_member(box) == {"first": 2, "resumed": 1}


@pytest.mark.extended
def test_resumed_history_does_not_take_a_waiting_conversations_call(box, provider, metered):
    provider.script += [asks("call_0"), asks("call_0"), Answer()]
    saved = metered(PROGRAMS / "saved_history.py", "finished")
    provider.script += [asks("call_0"), Answer(), Answer()]
    metered(PROGRAMS / "saved_history.py", "resume beside another", input=saved)
    assert per_member(box) == {"": 2, "later": 1}


@pytest.mark.extended
def test_concurrent_conversations(box, metered):
    metered(PROGRAMS / "concurrent_chats.py")
    assert per_member(box) == {f"m{number}": 1 for number in range(24)}
    assert {(row["name"], row["input_bytes"]) for row in calls(box)} == {("get_weather", 17)}
    assert len(box.steps("model", "model_turn")) == 48


@pytest.mark.extended
@pytest.mark.parametrize("stream", [False, True])
def test_history_that_the_provider_keeps(box, provider, metered, stream):
    provider.script += growing(unique(1), unique(2)) + growing(unique(3))
    metered(PROGRAMS / "history_at_the_provider.py", *["--stream"] * stream)
    assert per_member(box) == {"responses": 2, "interactions": 1}
    assert {(row["name"], row["input_bytes"], row["output_bytes"]) for row in calls(box)} == {("poll", 9, 7)}
    each = 35
    carried = {row["name"]: row["tools"][0]["carried_tokens"] for row in box.report("status")["rows"]}
    assert carried == {"responses": 3 * each, "interactions": each}


@pytest.mark.extended
def test_anthropics_tool_runner_whose_history_is_a_stored_thread(box, provider, metered):
    provider.script += growing(unique(1), unique(2))
    metered(PROGRAMS / "anthropic_tool_runner.py")
    assert b"previous_message_id" in provider.requests[-1][2]
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["name"], tool["calls"], tool["carried_tokens"]) == ("poll", 2, 3 * 35)


@pytest.mark.extended
def test_a_result_that_is_sent_without_its_call(box, provider, metered):
    provider.script += [asks(unique(1)), Answer()]
    metered(PROGRAMS / "result_without_its_call.py")
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["name"], tool["calls"], tool["total_tokens"]) == ("poll", 1, 6)


def test_a_decorated_tool_counts_once_and_gets_its_share(box, provider, metered):
    provider.script += growing(unique(1))
    metered(PROGRAMS / "decorated_tool.py")
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["server"], tool["name"], tool["calls"], tool["carried_tokens"]) == ("jobs", "check", 1, 35)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("job", "returned", "counted"),
    [
        (700, "pending", {"fetch": 1}),
        (7, "'pending'", {"fetch": 1}),
        (8, "waiting", {"fetch": 1, "poll": 1}),  # of the same sizes
        (700, "'pending'", {"fetch": 1, "poll": 1}),
    ],
)
def test_a_decorated_function_under_another_name_is_known_by_its_arguments_or_result(
    box, provider, metered, job, returned, counted
):
    provider.script += [asks(unique(1)), Answer()]
    metered(PROGRAMS / "tool_under_another_name.py", job, returned)
    assert {tool["name"]: tool["calls"] for tool in box.report("status")["rows"][0]["tools"]} == counted


@pytest.mark.parametrize("trimmed", [False, True])
def test_carried_tokens_and_dollars_on_paper(box, provider, metered, trimmed):
    """Arguments are 5 tokens and the result 995. Prices per million: 2 fresh, 0.2 cached, 10 out."""
    provider.script += [
        asks(unique(1), fresh=50, cached=0, output=5),
        Answer(fresh=1000, cached=50, output=10),
        Answer(fresh=20, cached=1050, output=10),
        Answer(fresh=20, cached=1070, output=10),
    ]
    metered(PROGRAMS / "carried_result.py", *["--trim"] * trimmed)
    (row,) = box.report("status")["rows"]
    cached_turns = 1 if trimmed else 2
    assert row["tools"][0]["carried_tokens"] == 1000 * (1 + cached_turns)
    assert row["tools"][0]["cost_usd"] == pytest.approx((5 * 10 + 1000 * 2 + 1000 * 0.2 * cached_turns) / 1e6)
    assert row["cost_usd"] == pytest.approx((1090 * 2 + 2170 * 0.2 + 35 * 10) / 1e6)


@pytest.mark.extended
def test_calls_that_the_provider_makes_itself(box, provider, metered):
    item = {
        "type": "mcp_call",
        "id": "mcp_1",
        "name": "ask",
        "server_label": "wiki",
        "arguments": "{}",
        "output": "hi",
    }
    usage = {"input_tokens": 9, "output_tokens": 9}
    provider.script += [Raw({"id": "resp", "object": "response", "output": [item], "usage": usage}), Answer()]
    metered(PROGRAMS / "provider_side_tool.py")
    assert [(row["server"], row["name"], row["output_bytes"]) for row in calls(box)] == [("wiki", "ask", 2)]


@pytest.mark.extended
def test_a_decorated_tool_hides_no_call_of_another_run_or_turn(box, provider, metered):
    provider.script += [*growing(*map(unique, range(5))), *growing(unique(9))]
    metered(PROGRAMS / "decorated_in_other_runs.py")
    assert per_member(box) == {"a": 1, "b": 5, "earlier": 2}


@pytest.mark.extended
def test_a_call_that_is_rejected_before_its_decorated_function_runs_has_failed(box, provider, metered):
    asked = [(unique(1), "poll", {"job": "seven"}), (unique(2), "poll", {"job": 7})]
    provider.script += [Answer(calls=asked), Answer()]
    metered(PROGRAMS / "rejected_arguments.py")
    found = sorted((row["server"], row["outcome"], row["duration_us"] is not None) for row in calls(box))
    assert found == [("jobs", "failed", False), ("jobs", "succeeded", True)]


@pytest.mark.extended
def test_a_decorated_tool_counts_once_when_it_runs_in_a_run_of_its_own(box, provider, metered):
    provider.script += growing(unique(1), unique(2))
    metered(PROGRAMS / "decorated_in_its_own_run.py")
    assert per_member(box) == {"inner": 1, "asks": 1}


@pytest.mark.extended
def test_a_tool_that_was_not_offered_has_a_fixed_name(box, provider, metered, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    names = ['poll(query="SECRET")', "SECRET"]
    provider.script += [Answer(calls=[(unique(at), name, {}) for at, name in enumerate(names)]), Answer()]
    saved = metered(PROGRAMS / "saved_history.py", "unanswered")
    metered(PROGRAMS / "saved_history.py", "resume", input=saved)
    assert [row["name"] for row in calls(box)] == ["(not offered)"] * 4
    sent = b"".join(collector.bodies) + "".join(udp.packets()).encode()
    assert b"not offered" in sent
    assert b"secret" not in (box.stored_bytes() + sent).lower()
