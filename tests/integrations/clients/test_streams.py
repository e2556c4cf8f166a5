"""Streams: their usage, their ends, and the caller's view of them."""

from pathlib import Path

import pytest

from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

PROGRAMS = Path(__file__).parent / "programs"
WORDS = tuple(
    f" {word}" for word in ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
)
LONG = Answer(WORDS, fresh=500, cached=0, output=10, id="reply", model="nova")


def events(write, answer=LONG, **request):
    return write(answer, request)[1]


def test_a_stream_without_usage_is_estimated(provider, metered, turns):
    two = events(formats.chat, Answer(WORDS[:2], model="nova"))
    last = {**two[0], "choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    zeros = {**last, "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    groq = {**two[-2], "x_groq": {"usage": last["usage"]}}
    provider.script += [Raw([*two[:-1], *more, "[DONE]"]) for more in ([], [last], [zeros], [groq])]
    metered(PROGRAMS / "four_openai_streams.py")
    # "hello" is 1 token, and OpenAI frames one message in 7.
    estimate, reported = (8, 0, 2, "tokenizer-approx", 0, ""), (7, 0, 2, "host-native", 0, "")
    assert turns()[""] == [estimate, reported, estimate, reported]


@pytest.mark.extended
def test_cumulative_counters_are_not_summed(provider, metered, turns):
    start = {"id": "msg", "model": "nova", "content": [], "usage": {"input_tokens": 40, "output_tokens": 2}}
    first, second = (
        {"type": "message_delta", "delta": {}, "usage": usage}
        for usage in ({"input_tokens": None, "output_tokens": 12}, {"input_tokens": 60, "output_tokens": 30})
    )
    opening = {"type": "message_start", "message": start}
    provider.script += [Raw([opening, first, second]), Raw([opening, first])]
    metered(PROGRAMS / "two_anthropic_streams.py")
    assert turns()[""] == [(60, 0, 30, "host-native", 0, ""), (40, 0, 12, "host-native", 0, "")]


@pytest.mark.extended
def test_an_abandoned_stream_is_still_billed(box, provider, metered, turns):
    """The server stalls after two words, so this also shows that chunks reach the caller as they come."""
    provider.script += [Raw([*events(formats.messages)[:4], None])] * 5
    metered(PROGRAMS / "abandoned_anthropic_streams.py")
    members = ("closed", "dropped", "left open", "async closed", "async dropped")
    assert turns() == {member: [(500, 0, 2, "tokenizer-approx", 1, "")] for member in members}
    assert {row["cost"] for row in box.steps("model", "model_turn")} == {500 * 2000 + 2 * 10_000}


@pytest.mark.extended
def test_abandoned_streams_of_the_other_formats(provider, metered, turns):
    provider.script += [
        Raw([*events(write)[:count], None])
        for write, count in ((formats.chat, 2), (formats.responses, 5), *[(formats.gemini, 2)] * 2)
    ]
    metered(PROGRAMS / "abandoned_streams.py")
    assert turns()[""] == [(prompt, 0, 2, "tokenizer-approx", 1, "") for prompt in (8, 8, 500, 500)]


@pytest.mark.extended
def test_a_stream_that_fails(box, provider, metered, turns):
    begun = events(formats.messages)[:4]
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "SECRET"}}
    wordy = {"type": "error", "error": {"type": "a SECRET sentence"}}
    provider.script += [Raw([*begun, overloaded]), Raw(begun, cut=True), Raw([wordy])]
    metered(PROGRAMS / "failing_streams.py")
    assert turns()[""] == [
        (500, 0, 2, "tokenizer-approx", 1, "overloaded_error"),
        (500, 0, 2, "tokenizer-approx", 1, "RemoteProtocolError"),
        (0, 0, 0, "host-native", 0, "error"),
    ]
    assert b"SECRET" not in box.stored_bytes()


def test_a_raw_streamed_response_keeps_its_interface(metered, turns):
    metered(PROGRAMS / "raw_stream.py")
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}


@pytest.mark.extended
def test_a_forked_child_leaves_an_open_stream_to_its_parent(metered, turns):
    metered(PROGRAMS / "fork_in_a_stream.py")
    assert len(turns()[""]) == 1


@pytest.mark.extended
def test_past_the_size_limit_the_usage_at_the_end_is_kept(provider, metered, turns):
    provider.script.append(Answer(words=("word ",) * 5000))
    metered(PROGRAMS / "stream_past_the_limit.py")
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}


@pytest.mark.extended
def test_bedrock_streams_in_binary_frames(provider, metered, turns):
    frames = list(map(formats.as_frame, events(formats.messages)))
    provider.script.append(Raw(frames, content_type="application/vnd.amazon.eventstream"))
    metered(
        PROGRAMS / "bedrock_stream.py",
        env={"AWS_EC2_METADATA_DISABLED": "true"},
    )
    assert turns() == {"": [(500, 0, 10, "host-native", 0, "")]}


@pytest.mark.extended
def test_anthropic_on_vertex(metered, turns):
    metered(PROGRAMS / "vertex_stream.py")
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}
