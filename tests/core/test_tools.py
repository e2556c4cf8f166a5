from pathlib import Path

import pytest

import agenthood
from tests.support import reference

PROGRAMS = Path(__file__).parent / "programs"


def sizes(call):
    return call["input_bytes"], call["input_tokens"], call["output_bytes"], call["output_tokens"]


def sizes_of(sent, received, name="o200k_base"):
    return (
        len(sent.encode()),
        reference.tokens(sent, name),
        len(received.encode()),
        reference.tokens(received, name),
    )


def test_every_kind_of_callable_is_measured_alike(box):
    box.python(PROGRAMS / "every_callable.py")
    calls = box.steps("call")
    assert [call["name"] for call in calls] == [
        *("plain", "plain", "plain", "method", "on_class", "static"),
        *("coroutine", "hidden_coroutine", "Kit", "generator", "named"),
    ]
    assert {sizes(call) for call in calls} == {sizes_of('{"query":"q","limit":2}', "héllo world")}
    assert calls[-1]["server"] == "docs"


def test_the_vocabulary_follows_the_runs_latest_model(box):
    box.python(PROGRAMS / "vocabulary_of_the_model.py")
    before, after = box.steps("call")
    assert (before["confidence"], after["confidence"]) == ("tokenizer-approx", "tokenizer-exact")
    assert sizes(after) == sizes_of('{"words":["x"]}', "日本語のテキスト", "cl100k_base") != sizes(before)


def test_values_are_measured_as_they_were_at_the_call(box):
    box.python(PROGRAMS / "mutated_values.py")
    assert sizes(*box.steps("call")) == sizes_of('{"rows":[1,2]}', "[]")


def test_the_caller_does_not_wait_for_the_tokenizer(box):
    box.python(PROGRAMS / "blocked_tokenizer.py")
    assert [call["output_tokens"] for call in box.steps("call")] == [1] * 100


def test_generators_keep_their_protocol(box, collector):
    box.configure(otel={"endpoint": collector.url})
    done = box.python(PROGRAMS / "generator_protocol.py")
    driven = ["sent", "cleanup", 1, 2, "caught", None]
    assert done.stdout.strip() == str(
        [*["cleanup", True] * 2, *driven * 2, None, "cleanup", "result", "cleanup"]
    )
    assert done.stderr == ""
    outcomes = [call["outcome"] for call in box.steps("call")]
    assert outcomes == ["failed", "failed", "cancelled", "cancelled", "succeeded", "cancelled"]
    assert len(collector.spans()) == 6


def test_a_cancelled_call_is_one_row_and_no_error(box):
    box.python(PROGRAMS / "cancelled_tool.py")
    assert [row["outcome"] for row in box.steps("call") + box.runs()] == ["cancelled"] * 2
    assert (
        box.metrics()['agenthood_tool_errors_total{member="a",seen_by="agent",server="",tool="sleep"}'] == 0
    )


@pytest.mark.extended
def test_frameworks_see_the_same_schema_and_injected_context_is_no_input(box):
    box.python(PROGRAMS / "tool_on_an_mcp_server.py")
    assert sizes(*box.steps("call")) == sizes_of('{"shade":"red"}', "red")


@pytest.mark.extended
def test_an_endless_generator_holds_bounded_memory(box):
    box.python(PROGRAMS / "endless_generator.py")
    (call,) = box.steps("call")
    assert (call["output_bytes"], call["confidence"]) == (600 * 1_000_003, "heuristic")


def test_a_call_that_cannot_be_measured_is_still_a_row(box):
    box.expect_faults()
    box.python(PROGRAMS / "huge_number.py")
    (call,) = box.steps("call")
    assert (call["input_tokens"], call["output_tokens"], call["outcome"]) == (None, 1, "succeeded")


def test_large_json_counts_the_same_on_every_call(box):
    box.python(PROGRAMS / "large_json.py")
    assert len({(*sizes(call), call["confidence"]) for call in box.steps("call")}) == 1


def test_a_tool_can_be_told_its_text(box):
    box.expect_faults()
    box.python(PROGRAMS / "tool_with_text.py")
    assert [call["output_bytes"] for call in box.steps("call")] == [5, None, None, 10]
    assert [fault["error"] for fault in box.steps("fault")] == ["ZeroDivisionError"]


def test_a_name_in_place_of_the_function_is_explained():
    with pytest.raises(TypeError, match='name="search"'):
        agenthood.tool("search")
