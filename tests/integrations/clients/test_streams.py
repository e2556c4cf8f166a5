"""Streams: their usage, their ends, and the caller's view of them."""

from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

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
    metered("""
        import openai
        for _ in range(4):
            list(openai.OpenAI().chat.completions.create(**ASK, stream=True))
    """)
    # "hello" is 1 token, and OpenAI frames one message in 7.
    estimate, reported = (8, 0, 2, "tokenizer-approx", 0, ""), (7, 0, 2, "host-native", 0, "")
    assert turns()[""] == [estimate, reported, estimate, reported]


def test_cumulative_counters_are_not_summed(provider, metered, turns):
    start = {"id": "msg", "model": "nova", "content": [], "usage": {"input_tokens": 40, "output_tokens": 2}}
    first, second = (
        {"type": "message_delta", "delta": {}, "usage": usage}
        for usage in ({"input_tokens": None, "output_tokens": 12}, {"input_tokens": 60, "output_tokens": 30})
    )
    opening = {"type": "message_start", "message": start}
    provider.script += [Raw([opening, first, second]), Raw([opening, first])]
    metered("""
        import anthropic
        for _ in range(2):
            list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
    """)
    assert turns()[""] == [(60, 0, 30, "host-native", 0, ""), (40, 0, 12, "host-native", 0, "")]


def test_an_abandoned_stream_is_still_billed(box, provider, metered, turns):
    """The server stalls after two words, so this also shows that chunks reach the caller as they come."""
    provider.script += [Raw([*events(formats.messages)[:4], None])] * 5
    metered("""
        import anthropic, itertools
        ASK |= {"max_tokens": 99, "stream": True}
        def two_words():
            stream = anthropic.Anthropic().messages.create(**ASK)
            assert list(itertools.islice(stream, 4))[-1].delta.text == " two"
            return stream
        with agenthood.run("closed"):
            two_words().close()
        with agenthood.run("dropped"):
            two_words()
        with agenthood.run("left open"):
            kept = two_words()
        async def main(member, close):
            async with agenthood.run(member), anthropic.AsyncAnthropic() as client:
                stream = await client.messages.create(**ASK)
                for _ in range(4):
                    await anext(stream)
                if close:
                    await stream.close()
        asyncio.run(main("async closed", True))
        asyncio.run(main("async dropped", False))
    """)
    members = ("closed", "dropped", "left open", "async closed", "async dropped")
    assert turns() == {member: [(500, 0, 2, "tokenizer-approx", 1, "")] for member in members}
    assert {row["cost"] for row in box.steps("model", "model_turn")} == {500 * 2000 + 2 * 10_000}


def test_abandoned_streams_of_the_other_formats(provider, metered, turns):
    provider.script += [
        Raw([*events(write)[:count], None])
        for write, count in ((formats.chat, 2), (formats.responses, 5), *[(formats.gemini, 2)] * 2)
    ]
    metered("""
        import openai, itertools
        from google import genai
        client, google = openai.OpenAI(), genai.Client()
        for stream, count in (
            (client.chat.completions.create(**ASK, stream=True), 2),
            (client.responses.create(model="nova", input="hello", stream=True), 5),
            (google.models.generate_content_stream(model="nova", contents="hello"), 2),
        ):
            list(itertools.islice(stream, count))
            stream.close()
        async def main():
            stream = await google.aio.models.generate_content_stream(model="nova", contents="hello")
            await anext(stream), await anext(stream)
            await stream.aclose()
            await google.aio.aclose()
        asyncio.run(main())
    """)
    assert turns()[""] == [(prompt, 0, 2, "tokenizer-approx", 1, "") for prompt in (8, 8, 500, 500)]


def test_a_stream_that_fails(box, provider, metered, turns):
    begun = events(formats.messages)[:4]
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "SECRET"}}
    wordy = {"type": "error", "error": {"type": "a SECRET sentence"}}
    provider.script += [Raw([*begun, overloaded]), Raw(begun, cut=True), Raw([wordy])]
    metered("""
        import anthropic, pytest
        for _ in range(3):
            with pytest.raises(anthropic.APIError):
                list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
    """)
    assert turns()[""] == [
        (500, 0, 2, "tokenizer-approx", 1, "overloaded_error"),
        (500, 0, 2, "tokenizer-approx", 1, "RemoteProtocolError"),
        (0, 0, 0, "host-native", 0, "error"),
    ]
    assert b"SECRET" not in box.stored_bytes()


def test_a_raw_streamed_response_keeps_its_interface(metered, turns):
    metered("""
        import openai
        raw = openai.OpenAI().chat.completions.with_raw_response.create(
            **ASK, stream=True, stream_options={"include_usage": True})
        stream = raw.parse()
        assert type(stream) is openai.Stream and raw.headers["x-marker"] == "here"
        assert "".join(c.delta.content or "" for chunk in stream for c in chunk.choices) == "It is dry."
        assert stream.response.is_closed
        stream.response.elapsed
    """)
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}


def test_a_forked_child_leaves_an_open_stream_to_its_parent(metered, turns):
    metered("""
        import openai, sys, warnings
        warnings.simplefilter("ignore")
        stream = openai.OpenAI().chat.completions.create(**ASK, stream=True)
        if not os.fork():
            sys.exit()
        os.wait()
        list(stream)
    """)
    assert len(turns()[""]) == 1


def test_past_the_size_limit_the_usage_at_the_end_is_kept(provider, metered, turns):
    provider.script.append(Answer(words=("word ",) * 5000))
    metered("""
        import anthropic
        from agenthood.formats import reply
        reply.HEAD_BYTES = reply.TAIL_BYTES = 1000
        list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
    """)
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}


def test_bedrock_streams_in_binary_frames(provider, metered, turns):
    frames = list(map(formats.as_frame, events(formats.messages)))
    provider.script.append(Raw(frames, content_type="application/vnd.amazon.eventstream"))
    metered(
        """
        import anthropic
        client = anthropic.AnthropicBedrock(
            base_url=os.environ["ANTHROPIC_BASE_URL"], api_key="none", aws_region="us-east-1")
        assert len(list(client.messages.create(**ASK, max_tokens=9, stream=True))) == 15
    """,
        env={"AWS_EC2_METADATA_DISABLED": "true"},
    )
    assert turns() == {"": [(500, 0, 10, "host-native", 0, "")]}


def test_anthropic_on_vertex(metered, turns):
    metered("""
        import anthropic
        client = anthropic.AnthropicVertex(
            base_url=os.environ["ANTHROPIC_BASE_URL"], access_token="none", region="r", project_id="p")
        list(client.messages.create(**ASK, max_tokens=9, stream=True))
    """)
    assert turns() == {"": [(100, 900, 20, "host-native", 0, "")]}
