"""Every way to make a model call gives one record, with the provider's own figures."""

from collections import Counter

import pytest

from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

EXACT = (100, 900, 20, "host-native", 0, "")
EACH = """
def each(**ways):
    for name, way in ways.items():
        with agenthood.run(name):
            result = way()
            if asyncio.iscoroutine(result):
                loop.run_until_complete(result)
    print(*ways)

def entered(manager, use):
    with manager as inside:
        use(inside)

async def entered_async(manager, use):
    async with manager as inside:
        await use(inside)

async def drain(stream):
    stream = await stream if asyncio.iscoroutine(stream) else stream
    assert [chunk async for chunk in stream]

loop = asyncio.new_event_loop()
"""
OPENAI = """
import openai, httpx, pydantic
sync, other = openai.OpenAI(), openai.AsyncOpenAI()
chat, chat_async = sync.chat.completions, other.chat.completions
USAGE, INPUT = {**ASK, "stream_options": {"include_usage": True}}, {"model": "nova", "input": "hello"}
old = openai.OpenAI(http_client=httpx.Client()).chat.completions
azure = openai.AzureOpenAI(base_url=os.environ["OPENAI_BASE_URL"], api_version="1", api_key="none")
each(
    create=lambda: chat.create(**ASK),
    parse=lambda: chat.parse(**ASK),
    streamed=lambda: list(chat.create(**USAGE, stream=True)),
    helper=lambda: entered(chat.stream(**USAGE), list),
    raw=lambda: chat.with_raw_response.create(**ASK),
    raw_later=lambda: entered(chat.with_streaming_response.create(**ASK), lambda r: r.parse()),
    lines=lambda: entered(
        chat.with_streaming_response.create(**USAGE, stream=True), lambda r: list(r.iter_lines())),
    responses=lambda: sync.responses.create(**INPUT),
    responses_parse=lambda: sync.responses.parse(**INPUT),
    responses_helper=lambda: entered(sync.responses.stream(**INPUT), list),
    async_create=lambda: chat_async.create(**ASK),
    async_streamed=lambda: drain(chat_async.create(**USAGE, stream=True)),
    async_helper=lambda: entered_async(other.responses.stream(**INPUT), drain),
    async_raw=lambda: chat_async.with_raw_response.create(**ASK),
    old_httpx=lambda: list(old.create(**USAGE, stream=True)),
    azure=lambda: azure.chat.completions.create(**ASK),
    module=lambda: openai.chat.completions.create(**ASK),
)
"""
ANTHROPIC = """
import anthropic
sync, other, ASK = anthropic.Anthropic(), anthropic.AsyncAnthropic(), {**ASK, "max_tokens": 9}
through = anthropic.Anthropic(middleware=[lambda request, send: send(request)])
each(
    create=lambda: sync.messages.create(**ASK),
    parse=lambda: sync.messages.parse(**ASK),
    beta=lambda: sync.beta.messages.create(**ASK),
    streamed=lambda: list(sync.messages.create(**ASK, stream=True)),
    helper=lambda: entered(sync.messages.stream(**ASK), lambda s: s.get_final_message()),
    beta_helper=lambda: entered(sync.beta.messages.stream(**ASK), list),
    raw=lambda: sync.messages.with_raw_response.create(**ASK),
    middleware=lambda: list(through.messages.create(**ASK, stream=True)),
    async_create=lambda: other.messages.create(**ASK),
    async_streamed=lambda: drain(other.messages.create(**ASK, stream=True)),
    async_helper=lambda: entered_async(other.messages.stream(**ASK), drain),
)
"""
GOOGLE = """
import httpx2
from google import genai
client, ASK = genai.Client(), {"model": "nova", "contents": "hello"}
plain = genai.Client(http_options={"httpx_async_client": httpx2.AsyncClient()})
assert client._api_client._use_aiohttp() and not plain._api_client._use_aiohttp()
INPUT = {"model": "nova", "input": "hello"}
each(
    create=lambda: client.models.generate_content(**ASK),
    streamed=lambda: list(client.models.generate_content_stream(**ASK)),
    chat=lambda: client.chats.create(model="nova").send_message("hello"),
    aiohttp=lambda: client.aio.models.generate_content(**ASK),
    aiohttp_streamed=lambda: drain(client.aio.models.generate_content_stream(**ASK)),
    httpx=lambda: plain.aio.models.generate_content(**ASK),
    httpx_streamed=lambda: drain(plain.aio.models.generate_content_stream(**ASK)),
    interaction=lambda: client.interactions.create(**INPUT),
    interaction_streamed=lambda: list(client.interactions.create(**INPUT, stream=True)),
    async_interaction=lambda: client.aio.interactions.create(**INPUT),
    async_interaction_streamed=lambda: drain(client.aio.interactions.create(**INPUT, stream=True)),
)
loop.run_until_complete(client.aio.aclose())
"""


@pytest.mark.parametrize("gzip", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("source", [OPENAI, ANTHROPIC, GOOGLE], ids=["openai", "anthropic", "google"])
def test_every_way_to_call(box, provider, metered, turns, source, gzip):
    provider.gzip = gzip
    ways = metered(EACH + source).split()
    assert len(ways) > 10
    assert turns() == {way: [EXACT] for way in ways}
    rows = box.steps("model", "model_turn")
    assert {(row["provider"], row["model"], row["cost"]) for row in rows} == {("localhost", "nova", 580_000)}
    assert b"hello" not in box.stored_bytes()


def test_requests_and_answers_are_unchanged(box, provider):
    source = """
        import sys, agenthood, anthropic, openai
        from google import genai
        if sys.argv[1] == "on":
            agenthood.instrument()
        ask = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}
        google = genai.Client()
        for stream in (
            openai.OpenAI().chat.completions.create(**ask, stream=True),
            anthropic.Anthropic().messages.create(**ask, max_tokens=9, stream=True),
            google.models.generate_content_stream(model="nova", contents="hello"),
        ):
            print(type(stream), [chunk.model_dump(exclude={"sdk_http_response"}) for chunk in stream])
    """
    printed = []
    for mode in ("off", "on"):
        provider.script += [Answer(id="same")] * 3
        printed.append(box.python(source, mode).stdout)
    assert printed[0] == printed[1]
    assert provider.requests[:3] == provider.requests[3:]
    assert len(box.steps("model", "model_turn")) == 3


def test_retries_are_one_call_and_failures_cost_nothing(box, provider, metered, turns):
    def refusal(status):
        return Raw({"error": {"message": "SECRET", "code": status}}, status)

    provider.script += [refusal(429), refusal(500), Answer(), refusal(529), Answer(), refusal(503), Answer()]
    provider.script += [refusal(429)] * 3 + [refusal(400)] * 3
    metered("""
        import anthropic, openai, pytest
        from google import genai
        one, two = openai.OpenAI(), anthropic.Anthropic()
        three = genai.Client(http_options={"retry_options": {"attempts": 2, "initial_delay": 0, "jitter": 0}})
        calls = [
            lambda: one.chat.completions.create(**ASK),
            lambda: two.messages.create(**ASK, max_tokens=9),
            lambda: three.models.generate_content(model="nova", contents="hello"),
        ]
        with agenthood.run("retried"):
            for call in calls:
                call()
        with agenthood.run("failed"):
            for call in (*calls, lambda: three.interactions.create(model="nova", input="hello")):
                with pytest.raises(Exception, match="SECRET"):
                    call()
    """)
    found = turns()
    assert found["retried"] == [EXACT] * 3
    assert [turn[-1] for turn in found["failed"]][:3] == ["429", "400", "400"]
    attempts = Counter((step["member"], step["error"]) for step in box.steps("attempt"))
    assert attempts == {
        **{("retried", status): 1 for status in ("429", "500", "529", "503")},
        **{("failed", status): 3 for status in ("429", "400")},
    }
    assert [(turn[:3], bool(turn[-1])) for turn in found["failed"]] == [((0, 0, 0), True)] * 4
    assert b"SECRET" not in box.stored_bytes()


def test_a_call_that_is_cancelled_has_its_prompt_estimated(provider, metered, turns):
    provider.script.append(None)
    metered("""
        import openai, contextlib, httpx2
        async def main():
            sent = asyncio.Event()
            async def note(request):
                sent.set()
            client = openai.AsyncOpenAI(http_client=httpx2.AsyncClient(event_hooks={"request": [note]}))
            task = asyncio.create_task(client.chat.completions.create(**ASK))
            await sent.wait()
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
        asyncio.run(main())
    """)
    assert turns() == {"": [(8, 0, 0, "tokenizer-approx", 1, "")]}


def test_the_provider_is_where_the_call_went(box, metered):
    metered("""
        import httpx2, openai
        def answer(request):
            usage = {"prompt_tokens": 1000000, "completion_tokens": 0}
            model = json.loads(request.content)["model"]
            return httpx2.Response(200, json={"model": model, "choices": [], "usage": usage})
        offline = httpx2.Client(transport=httpx2.MockTransport(answer))
        for member, url, model in [
            ("a", "https://api.openai.com/v1", "gpt-4o"),
            ("b", "https://api.groq.com/openai/v1", "llama-3.3-70b-versatile"),
            ("c", "http://localhost:11434/v1", "gpt-oss:20b"),
            ("d", "https://user:SECRET@gateway.example/SECRET/v1", "gpt-4o"),
            ("e", "http://openai:8000/v1", "llama-3.3-70b-versatile"),
            ("f", "http://127.0.0.1:8080/v1", "/home/SECRET/models/smol.gguf"),
        ]:
            with agenthood.run(member):
                client = openai.OpenAI(base_url=url, http_client=offline)
                client.chat.completions.create(model=model, messages=HELLO)
    """)
    rows = sorted(box.steps("model", "model_turn"), key=lambda row: row["member"])
    assert [(row["provider"], row["cost"]) for row in rows] == [
        ("openai", 2_500_000_000),
        ("groq", 590_000_000),
        ("ollama", None),
        ("gateway.example", 2_500_000_000),
        ("openai:8000", None),
        ("localhost", None),
    ]
    assert rows[-1]["model"] == "smol.gguf"
    assert b"SECRET" not in box.stored_bytes()


def test_other_endpoints(box, provider, metered, turns):
    queued = {"id": "resp_1", "object": "response", "model": "nova", "status": "queued", "output": []}
    done = {**queued, "status": "completed", "usage": {"input_tokens": 70, "output_tokens": 7}}
    provider.script += [
        Raw(
            {
                "model": "nova",
                "data": [{"embedding": [0.5]}],
                "usage": {"prompt_tokens": 5, "total_tokens": 5},
            }
        ),
        Raw({"embeddings": [{"values": [0.5]}]}),
        Raw({"text": "SECRET", "usage": {"type": "tokens", "input_tokens": 14, "output_tokens": 3}}),
        Raw([b"\xff\xfb\x90"], content_type="audio/mpeg"),
        *map(Raw, (queued, queued, done, done)),
        Raw({"data": []}),
        Raw({"input_tokens": 9}),
    ]
    metered("""
        import openai
        from google import genai
        client, google = openai.OpenAI(), genai.Client()
        with agenthood.run("embedding"):
            client.embeddings.create(model="nova", input="hello", encoding_format="float")
            google.models.embed_content(model="nova", contents="one two three")
        with agenthood.run("audio"):
            client.audio.transcriptions.create(model="nova", file=("a.wav", b"RIFF"))
            speech = client.audio.speech.create(model="nova", voice="ash", input="hi")
            assert speech.read() == b"\\xff\\xfb\\x90"
        with agenthood.run("background"):
            client.responses.create(model="nova", input="hello", background=True)
            for _ in range(3):
                client.responses.retrieve("resp_1")
        with agenthood.run("free"):
            client.models.list()
            client.responses.input_tokens.count(model="nova", input="hello")
    """)
    assert turns() == {
        "embedding": [(5, 0, 0, "host-native", 0, ""), (3, 0, 0, "tokenizer-approx", 0, "")],
        "audio": [(14, 0, 3, "host-native", 0, ""), (0, 0, 0, "host-native", 0, "")],
        "background": [(70, 0, 7, "host-native", 0, "")],
    }


def test_middleware_that_calls_twice_is_billed_twice(metered, turns):
    metered("""
        import anthropic
        def twice(request, send):
            send(request)
            return send(request)
        anthropic.Anthropic(middleware=[twice]).messages.create(**ASK, max_tokens=9)
    """)
    assert turns() == {"": [EXACT] * 2}


def test_a_child_of_run_imports_next_to_nothing(box):
    loaded = box.python("""
        import sys, agenthood
        before = set(sys.modules)
        from agenthood.integrations.clients.instrument import patch_libraries
        patch_libraries()
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """).stdout.split()
    assert set(loaded) <= {"agenthood", "types", "collections", "fcntl", "importlib", *_COLLECTIONS_NEEDS}


_COLLECTIONS_NEEDS = ("itertools", "keyword", "operator", "reprlib", "warnings", "_operator", "_collections")


def test_switched_off_it_records_nothing(box, metered):
    source = "import openai; print(openai.OpenAI().chat.completions.create(**ASK).usage.total_tokens)"
    assert metered(source, env={"AGENTHOOD_TELEMETRY": "0"}) == "1020\n"
    assert not (box.home / "ledger").exists()
