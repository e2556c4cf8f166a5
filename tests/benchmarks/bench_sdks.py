"""`instrument()` and `agenthood run`.

The SDKs talk to a transport in memory, and each call is made twice, with and without the patches, so that
the difference is agenthood's. The caller never waits, so its time is its thread's; the worker's is beside it.
"""

import json
import statistics
import sys
import time
from collections import deque
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import Figure, sandbox
from tests.sources.clients import formats
from tests.sources.clients.formats import Answer
from tests.support.receivers import Collector, Datagrams
from tests.support.sandbox import ROOT

CALL_LIMIT_US, CHUNK_LIMIT_US = 300, 10
SOURCE = Path(statistics.__file__).with_name("argparse.py").read_text()
ENDPOINTS = {"openai": ("/chat/completions", "gpt-5"), "anthropic": ("/v1/messages", "claude-haiku-4-5")}
TOOLS = [{"name": f"tool_{number}", "description": SOURCE[number * 300 :][:300]} for number in range(20)]


class Sdk:
    """Called below its resources, which convert arguments slowly enough to drown the difference."""

    def __init__(self, name):
        import anthropic
        import httpx2
        import openai
        from google import genai

        self.name, self.pieces = name, []
        http = httpx2.Client(
            transport=httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter(self.pieces)))
        )
        if name == "google-genai":
            self._client = genai.Client(api_key="none", http_options={"httpx_client": http})
            module = sys.modules["google.genai._api_client"]
            owners = [module.BaseApiClient]
        else:
            sdk = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic}[name]
            self._client, self._stream = (
                sdk(api_key="none", http_client=http),
                sys.modules[name].Stream[object],
            )
            owners = [
                sys.modules[f"{name}._base_client"].BaseClient,
                sys.modules[f"{name}._base_client"].SyncAPIClient,
            ]
        self.write = {"openai": formats.chat, "anthropic": formats.messages}.get(name, formats.gemini)
        self._patches = [
            (owner, attribute, value)
            for owner in owners
            for attribute, value in vars(owner).items()
            if "agenthood" in getattr(getattr(value, "__code__", None), "co_filename", "")
            and hasattr(value, "__wrapped__")
        ]
        assert self._patches

    def patched(self, on):
        for owner, attribute, value in self._patches:
            setattr(owner, attribute, value if on else value.__wrapped__)

    def prepare(self, history, stream=False):
        """A function that makes the call, and reads any stream to its end."""
        if self.name == "google-genai":
            api = self._client._api_client
            body = {"contents": history[:], "tools": [{"functionDeclarations": TOOLS}]}
            send, action = (api.request_streamed, "streamGenerate") if stream else (api.request, "generate")
            call = partial(send, "post", f"models/gemini-2.5-pro:{action}Content", body)
        else:
            path, model = ENDPOINTS[self.name]
            body = json.dumps({"messages": history, "model": model, "tools": TOOLS}, separators=(",", ":"))
            options = {"cast_to": object, "stream": stream, "stream_cls": self._stream}
            call = partial(self._client.post, path, content=body.encode(), **options)
        return (lambda: deque(call(), 0)) if stream else call

    def round(self, turn):
        """The model's call and a 2 KB result that has not been seen before."""
        id, result = f"call_{turn:024}", f"{turn} {SOURCE[turn * 37 % 80_000 :][:2000]}"
        whole, _ = self.write(Answer(calls=[(id, f"tool_{turn % 20}", {"n": turn})], id=f"r{turn}"), {})
        self.pieces = [json.dumps(whole).encode()]
        if self.name == "openai":
            return [whole["choices"][0]["message"], {"role": "tool", "tool_call_id": id, "content": result}]
        if self.name == "anthropic":
            block = {"type": "tool_result", "tool_use_id": id, "content": result}
            return [{"role": "assistant", "content": whole["content"]}, {"role": "user", "content": [block]}]
        part = {"functionResponse": {"name": f"tool_{turn % 20}", "response": {"result": result}}}
        return [whole["candidates"][0]["content"], {"role": "user", "parts": [part]}]


def added(sdk, turn, call):
    """Microseconds that the patches add for the caller, and CPU microseconds of counting after it."""
    from agenthood.runtime.context import current_tab

    taken, cpu = {}, time.process_time_ns()
    for on in (turn % 2 == 0, turn % 2 == 1):
        sdk.patched(on)
        start = time.thread_time_ns()
        call()
        taken[on] = time.thread_time_ns() - start
    current_tab().settle()
    return (taken[True] - taken[False]) / 1000, (time.process_time_ns() - cpu - sum(taken.values())) / 1000


def medians(samples, per=1):
    return [statistics.median(column) / per for column in zip(*samples, strict=True)]


def conversation(sdk, turns):
    history, samples = [{"role": "user", "content": "hello"}], []
    for turn in range(turns):
        answered = sdk.round(turn)
        if turn < 220 or turn > turns - 45:
            samples.append(added(sdk, turn, sdk.prepare(history)))
        history += answered
    return samples


def streams(sdk, chunks, repeats):
    _, events = sdk.write(Answer(words=[f" {word}" for word in (SOURCE.split() * 2)[:chunks]], id="r"), {})
    sdk.pieces = list(map(formats.as_sse, events))
    hello = [{"role": "user", "content": "hello"}]
    return medians((added(sdk, turn, sdk.prepare(hello, True)) for turn in range(repeats)), chunks)


def inside():
    import agenthood

    agenthood.instrument()
    for name in ("openai", "anthropic", "google-genai"):
        sdk = Sdk(name)
        with agenthood.run("bench"):
            samples = conversation(sdk, 2000 if name == "openai" else 220)
            for turn, near in ((10, samples[3:24]), (200, samples[180:220]), (2000, samples[222:])):
                if near:
                    print(
                        json.dumps([f"{name}: added per call, turn {turn:,}", CALL_LIMIT_US, *medians(near)])
                    )
            for chunks, repeats in ((500, 31), (5000, 7)):
                figures = streams(sdk, chunks, repeats)
                print(json.dumps([f"{name}: added per chunk, of {chunks:,}", CHUNK_LIMIT_US, *figures]))


def wall_ms(box, *command):
    start = time.perf_counter()
    box.run(*command)
    return (time.perf_counter() - start) * 1000


def measure():
    udp, collector = Datagrams(), Collector()
    with sandbox() as box:
        box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
        printed = box.run(sys.executable, "-m", __name__, cwd=ROOT).stdout
        for name, limit, caller, worker in map(json.loads, printed.splitlines()):
            yield Figure(name, caller, "µs", limit, f"{worker:,.1f} µs of CPU on the worker")
        assert box.steps("model", "model_turn") and not box.steps("fault")
    udp.close()
    collector.close()
    with sandbox() as box:
        python, run = (
            (sys.executable, "-c", "pass"),
            (sys.executable, "-m", "agenthood", "run", "bench", "--"),
        )
        alone, wrapped = medians((wall_ms(box, *python), wall_ms(box, *run, *python)) for _ in range(9))
        yield Figure(
            "`agenthood run`: added to a program", wrapped - alone, "ms", beside=f"Python: {alone:.0f} ms"
        )


if __name__ == "__main__":
    inside()
