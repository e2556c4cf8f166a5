"""Each HTTP library, used directly: the program gets the same bytes, and the ledger one call."""

import gzip
import json
import signal
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from agenthood.formats.compression import decoder
from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

EXACT = (100, 900, 20, "host-native", 0, "")
# Each way posts a body and yields what it reads of the reply.
WAYS = """
import aiohttp, httpx, httpx2, requests, urllib3, urllib.request
BASE = os.environ["ANTHROPIC_BASE_URL"]
URL, JSON = BASE + "/v1/messages", {"content-type": "application/json"}
loop = asyncio.new_event_loop()

def httpx_stream(library, raw, url, body):
    with library.Client() as client, client.stream("POST", url, content=body, headers=JSON) as reply:
        yield from reply.iter_raw() if raw else reply.iter_bytes()

def pooled(read, url, body):
    reply = urllib3.PoolManager().request("POST", url, body=body, headers=JSON, preload_content=False)
    yield from read(reply)

async def httpx_async(url, body):
    async with httpx2.AsyncClient() as client, client.stream("POST", url, content=body) as reply:
        async for piece in reply.aiter_bytes():
            yield piece

async def whole(reply):
    yield await reply.read()

async def with_aiohttp(read, url, body, **options):
    async with aiohttp.ClientSession(BASE, **options) as session:
        async with session.post(url.removeprefix(BASE), json=json.loads(body)) as reply:
            assert isinstance(reply.content, aiohttp.StreamReader)
            async for piece in read(reply):
                yield piece[0] if isinstance(piece, tuple) else piece

def synchronously(pieces):
    while (piece := loop.run_until_complete(anext(pieces, None))) is not None:
        yield piece

WAYS = {
    "httpx": lambda url, body: [httpx.post(url, content=body).content],
    "httpx stream": lambda *sent: httpx_stream(httpx, False, *sent),
    "httpx2 raw": lambda *sent: httpx_stream(httpx2, True, *sent),
    "httpx2 async": lambda *sent: synchronously(httpx_async(*sent)),
    "requests": lambda url, body: [requests.post(url, body).content],
    "requests stream": lambda url, body: requests.post(url, body, stream=True).iter_content(2**16),
    "urllib3": lambda url, body: [urllib3.request("POST", url, body=body).data],
    "urllib3 read": lambda *sent: pooled(lambda reply: iter(lambda: reply.read(50_000), b""), *sent),
    "urllib3 read1": lambda *sent: pooled(lambda reply: iter(lambda: reply.read1(2**16), b""), *sent),
    "urllib3 raw": lambda *sent: pooled(lambda reply: reply.stream(decode_content=False), *sent),
    "urllib": lambda *sent: [urllib.request.urlopen(*sent).read()],
    "urllib lines": lambda *sent: urllib.request.urlopen(*sent),
    "aiohttp": lambda *sent: synchronously(with_aiohttp(whole, *sent)),
    "aiohttp lines": lambda *sent: synchronously(with_aiohttp(lambda reply: reply.content, *sent)),
    "aiohttp chunks": lambda *sent: synchronously(
        with_aiohttp(lambda reply: reply.content.iter_chunks(), *sent)),
    "aiohttp raw": lambda *sent: synchronously(
        with_aiohttp(lambda reply: reply.content.iter_any(), *sent, auto_decompress=False)),
}
"""
EVERY_WAY = """
import sys, zlib
for name, way in WAYS.items():
    for case in range(int(sys.argv[1])):
        with agenthood.run(name):
            checksum = 0
            try:
                for piece in way(URL, json.dumps(ASK).encode()):
                    checksum = zlib.crc32(piece, checksum)
            except Exception as error:
                checksum = type(error).__name__
        print(name, case, checksum)
"""
COUNT = 16
WHOLE, EVENTS = formats.messages(Answer(id="reply", model="nova"), {})


@pytest.mark.parametrize("compressed", [False, True])
def test_good_and_bad_replies_reach_the_program_unchanged(box, provider, metered, turns, compressed):
    provider.gzip, text = compressed, json.dumps(WHOLE).encode()
    replies = [Raw(WHOLE), Raw(EVENTS), Raw([b"\xff\x00{no JSON"]), Raw([text[:60]]), Raw([b"[" * 50_000])]
    replies.append(Raw(EVENTS[:4], cut=True))
    provider.script += replies * COUNT * 2
    printed = [metered(WAYS + EVERY_WAY, len(replies), env={"AGENTHOOD_TELEMETRY": on}) for on in "01"]
    assert printed[0] == printed[1]
    half = len(provider.requests) // 2
    assert provider.requests[:half] == provider.requests[half:]
    found = turns()
    assert len(found) == COUNT
    for way, calls in found.items():
        assert calls[:2] == [EXACT] * 2, way
        assert [call[:4] for call in calls[2:5]] == [(8, 0, 0, "tokenizer-approx")] * 3, way
        assert [bool(call[-1]) for call in calls[2:]] == [False] * 3 + [way != "urllib lines"], (
            way
        )  # no error


@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_of_100_megabytes_is_read_in_bounded_memory(provider, metered, turns, compressed):
    provider.gzip = compressed
    words = formats.as_sse({**EVENTS[2], "delta": {"type": "text_delta", "text": "word " * 20_000}})
    pieces = [*map(formats.as_sse, EVENTS[:2]), *[words] * 1000, *map(formats.as_sse, EVENTS[-3:])]
    names = ["httpx stream", "requests stream", "aiohttp chunks"] if not compressed else ["httpx2 raw"]
    provider.script += [Answer(), *[Raw(pieces)] * len(names)]
    source = """
import sys, tracemalloc, zlib
list(WAYS["httpx"](URL, json.dumps(ASK).encode()))
agenthood.flush()
for name in sys.argv[1:]:
    tracemalloc.start()
    checksum, unpack = 0, zlib.decompressobj(31).decompress if "raw" in name else bytes
    for piece in WAYS[name](URL, json.dumps(ASK).encode()):
        for at in range(0, len(piece), 4096):
            checksum = zlib.crc32(unpack(piece[at : at + 4096]), checksum)
    agenthood.flush()
    print(checksum, tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
"""
    printed = [line.split() for line in metered(WAYS + source, *names).splitlines()]
    assert [int(checksum) for checksum, _ in printed] == [zlib.crc32(b"".join(pieces))] * len(names)
    assert max(int(peak) for _, peak in printed) < 64 * 2**20
    assert turns() == {"": [EXACT] * (1 + len(names))}


def test_other_traffic_leaves_nothing(box, provider, metered):
    provider.script += [Raw(WHOLE)] * COUNT * 3
    metered(
        WAYS
        + """
from agenthood.formats.reply import Reply
Reply.feed = None  # a fault, if any reply is read
for way in WAYS.values():
    list(way(URL, json.dumps({"to": "ann", "messages": [{"text": "hello"}]}).encode()))
    list(way(BASE + "/forms/7/responses", json.dumps({"input": "hello"}).encode()))
    list(way(BASE + "/orders", json.dumps(ASK).encode()))
    """
    )
    assert len(provider.requests) == COUNT * 3
    assert box.steps() == []


def test_a_call_that_crosses_two_libraries_counts_once(provider, metered, turns):
    metered("""
        import httpx, requests
        URL = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        def through_requests(request):
            return httpx.Response(200, content=requests.post(URL, request.content).content)
        def gateway(request):
            forwarded = requests.post(URL, json={**json.loads(request.content), "user": "ann"})
            return httpx.Response(200, json=forwarded.json())
        with agenthood.run("gateway"):
            httpx.Client(transport=httpx.MockTransport(gateway)).post(URL, json=ASK)
        def screen(request):
            requests.post(URL, json={**ASK, "model": "guard"})
        with agenthood.run("crossed"):
            httpx.Client(transport=httpx.MockTransport(through_requests)).post(URL, json=ASK)
        with agenthood.run("another call inside"):
            httpx.Client(event_hooks={"request": [screen]}).post(URL, json=ASK)
        with agenthood.run("streamed upload"):
            body = json.dumps(ASK).encode()
            httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", content=iter([body]))
    """)
    assert turns() == {
        "crossed": [EXACT],
        "gateway": [EXACT],
        "another call inside": [EXACT] * 2,
        "streamed upload": [EXACT],
    }


def test_retries_by_any_client(box, provider, metered, turns):
    busy = Raw({"message": "Slow down"}, 429)
    provider.script += [busy, Raw({}, 503), Answer(), busy, Answer(), busy, Answer(), busy, Answer(), busy]
    metered(
        """
        import aiohttp, botocore.config, botocore.session, openai, pytest, socket, urllib3
        BASE = os.environ["ANTHROPIC_BASE_URL"]
        with agenthood.run("urllib3"):
            retries = urllib3.Retry(status_forcelist=[429, 503], allowed_methods=None)
            urllib3.request("POST", BASE + "/v1/messages", json=ASK, retries=retries)
        with agenthood.run("botocore"):
            client = botocore.session.get_session().create_client("bedrock-runtime", "us-east-1",
                endpoint_url=BASE, aws_access_key_id="none", aws_secret_access_key="none")
            client.converse(modelId="nova", messages=[{"role": "user", "content": [{"text": "hi"}]}])
        async def by_hand():
            async with aiohttp.ClientSession(raise_for_status=True) as session:
                with pytest.raises(aiohttp.ClientResponseError):
                    await session.post(BASE + "/v1/messages", json=ASK)
                await (await session.post(BASE + "/v1/messages", json=ASK)).read()
        with agenthood.run("aiohttp"):
            asyncio.run(by_hand())
        once = openai.OpenAI(max_retries=0).chat.completions
        with agenthood.run("called again"):
            pytest.raises(openai.RateLimitError, once.create, **ASK)
            once.create(**ASK)
        with agenthood.run("unreachable"), socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            client = openai.OpenAI(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}", max_retries=1)
            pytest.raises(openai.APIConnectionError, client.chat.completions.create, **ASK)
        pytest.raises(openai.RateLimitError, once.create, **ASK)
        """,
        env={"AWS_EC2_METADATA_DISABLED": "true"},
    )
    refused = (0, 0, 0, "host-native", 0)
    assert turns() == {
        **{member: [EXACT] for member in ("urllib3", "botocore", "aiohttp")},
        "called again": [(*refused, "429"), EXACT],
        "unreachable": [(*refused, "ConnectError")],
        "": [(*refused, "429")],
    }
    assert [(step["member"], step["error"]) for step in box.steps("attempt")] == [
        ("urllib3", "429"),
        ("urllib3", "503"),
        *((member, "429") for member in ("botocore", "aiohttp", "called again")),
        *[("unreachable", "ConnectError")] * 2,
        ("", "429"),
    ]


def test_a_call_that_has_returned_survives_a_kill(box, metered, turns):
    source = """
        import openai, signal
        create = openai.OpenAI().chat.completions.create
        with agenthood.run("killed"):
            create(**ASK)
            list(create(**ASK, stream=True, stream_options={"include_usage": True}))
            if os.environ.get("ESTIMATED"):
                list(create(**ASK, stream=True))
            os.kill(os.getpid(), signal.SIGKILL)
    """
    for estimated in ("", "yes"):
        metered(source, code=-signal.SIGKILL, env={"ESTIMATED": estimated})
    assert turns() == {"killed": [EXACT] * 4 + [(8, 0, 4, "tokenizer-approx", 0, "")]}
    assert [step["cost"] for step in box.steps("model")][:4] == [580_000] * 4


def test_an_async_stream_with_no_usage_survives_a_kill(metered, turns):
    source = """
        import asyncio, openai, signal
        async def main():
            with agenthood.run("killed"):
                async for _ in await openai.AsyncOpenAI().chat.completions.create(**ASK, stream=True):
                    pass
                os.kill(os.getpid(), signal.SIGKILL)
        asyncio.run(main())
    """
    metered(source, code=-signal.SIGKILL)
    assert turns() == {"killed": [(8, 0, 4, "tokenizer-approx", 0, "")]}


def test_bodies_and_addresses_of_any_form(provider, metered, turns):
    provider.script += [Raw(WHOLE)] * 4
    metered("""
        import aiohttp, gzip, httpx, io, requests
        URL, body = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(ASK).encode()
        httpx.post(URL, content=gzip.compress(body), headers={"content-encoding": "gzip"})
        httpx.post(URL + "/?beta=true", content=body)
        requests.post(URL, io.BytesIO(body), headers={"Anthropic-Version": "2023-06-01"})
        async def main():
            async with aiohttp.request("POST", URL, data=aiohttp.JsonPayload(ASK)) as reply:
                await reply.read()
        asyncio.run(main())
    """)
    assert turns() == {"": [EXACT] * 4}


def test_a_stream_that_is_left_open_at_its_last_event(provider, metered, turns):
    def left_open(write, frame=formats.as_sse):
        events = write(Answer(model="nova"), {"stream_options": {"include_usage": True}})[1]
        return Raw([*(frame(event) for event in events if event != "[DONE]"), None])

    provider.script += map(left_open, (formats.chat, formats.responses, formats.messages, formats.gemini))
    provider.script.append(Raw([*EVENTS[:4], None]))
    printed = metered("""
        import anthropic, itertools, openai
        from google import genai
        client, claude, google = openai.OpenAI(), anthropic.Anthropic().messages, genai.Client()
        def until(is_last, stream):
            kept.append(events := iter(stream))
            next(filter(is_last, events))
            print(run.total_tokens, flush=True)
        kept = []
        with agenthood.run("open") as run:
            until(lambda chunk: chunk.usage, client.chat.completions.create(**ASK, stream=True))
            stream = client.responses.create(model="nova", input="hi", stream=True)
            until(lambda event: event.type == "response.completed", stream)
            until(lambda event: event.type == "message_stop", claude.create(**ASK, max_tokens=9, stream=True))
            stream = google.models.generate_content_stream(model="nova", contents="hi")
            until(lambda chunk: chunk.candidates[0].finish_reason, stream)
        stream = claude.create(**ASK, max_tokens=9, stream=True)
        until(lambda event: event.type == "content_block_delta", stream)
        os._exit(0)
    """)
    assert printed.split() == ["1020", "2040", "3060", "3060", "4080"]
    found = turns()
    assert (found["open"], [call[-2] for call in found[""]]) == ([EXACT] * 4, [True])


def test_time_to_the_first_token(box, provider, metered):
    provider.script += [Raw([*EVENTS[:2], 0.2, EVENTS[2], 0.3, *EVENTS[3:]]), Answer()]
    metered(WAYS + "for _ in 'ab': list(WAYS['httpx stream'](URL, json.dumps(ASK)))")
    streamed, whole = box.steps("model")
    assert 200_000 <= streamed["first_token_us"] < streamed["duration_us"] >= 500_000
    assert whole["first_token_us"] is None


def test_with_telemetry_off_nothing_is_patched(box):
    source = """
        import agenthood, httpx
        agenthood.instrument()
        import aiohttp, anthropic, grpc._channel, http.client, httpx2, mcp, urllib3, websockets.sync.client
        methods = (
            httpx.Client.send, httpx2.AsyncClient.send, urllib3.HTTPResponse.read,
            aiohttp.ClientSession._request, http.client.HTTPConnection.request, anthropic.Anthropic.request,
            grpc._channel._UnaryUnaryMultiCallable.__call__, websockets.sync.client.ClientConnection.send,
            mcp.ClientSession._request_raw,
        )
        print(sum("/integrations/clients/" in method.__code__.co_filename for method in methods))
    """
    assert box.python(source).stdout == "9\n"
    box.configure(telemetry={"enabled": False})
    assert box.python(source).stdout == "0\n"


def raw_deflate(data):
    packer = zlib.compressobj(wbits=-15)
    return packer.compress(data) + packer.flush()


ENCODINGS = [
    ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", raw_deflate),
    ("br", brotli.compress),
    ("zstd", lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:])),
    ("gzip, ZSTD", lambda data: zstandard.compress(gzip.compress(data))),
    ("identity", bytes),
]


@given(st.sampled_from(ENCODINGS), st.binary(max_size=40), st.integers(1, 40_000), st.integers(1, 5000))
def test_a_compressed_body_reads_the_same_however_it_is_cut(encoding, word, times, size):
    packed, decode = encoding[1](data := word * times), decoder(encoding[0])
    size = max(size, len(packed) // 100)
    assert b"".join(b"".join(decode(packed[at : at + size])) for at in range(0, len(packed), size)) == data


@pytest.mark.parametrize(("name", "pack"), ENCODINGS[:-1])
def test_a_small_body_that_unpacks_to_a_huge_one_comes_in_pieces(name, pack):
    sizes = list(map(len, decoder(name)(pack(bytes(2**24)))))
    assert (sum(sizes), max(sizes) <= 5 * 2**20) == (2**24, True)


def test_a_damaged_compressed_body_is_a_counted_fault(box, metered, turns):
    box.expect_faults()
    metered("""
        import httpx
        def answer(request):
            pieces = iter([b"\\x1f", b"no gzip"])
            return httpx.Response(200, headers={"content-encoding": "gzip"}, content=pieces)
        client = httpx.Client(transport=httpx.MockTransport(answer))
        with client.stream("POST", "http://gateway.example/v1/messages", json=ASK) as reply:
            assert b"".join(reply.iter_raw()) == b"\\x1fno gzip"
    """)
    assert turns() == {"": [(8, 0, 0, "tokenizer-approx", 0, "")]}
    assert [step["name"] for step in box.steps("fault")] == ["instrument"]
