"""One contender's OpenAI instrumentation: `python model_contenders.py NAME OTLP_URL STATSD_PORT`.

It answers each JSON request on stdin with one timing. The SDK talks to a transport in memory, so the caller
never waits, and its time is its thread's.
"""

import json
import statistics
import sys
import time
from collections import deque
from importlib import import_module

import contenders
import httpx
import openai

USAGE = {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f"tool_{at}", "description": contenders.result_of(300, at, False)},
    }
    for at in range(10)
]
# What a contender needs beyond its set-up for tools.
SWITCH_ON = {
    "agenthood": lambda: sys.modules["agenthood"].instrument(),
    "logfire": lambda: sys.modules["logfire"].instrument_openai(),
    "langfuse": lambda: import_module("langfuse.openai"),
}


def reply(number, chunks):
    """The model's message, and its body: a call to a tool, or so many chunks of text."""
    head = {"id": f"chatcmpl-{number:024}", "created": 1, "model": "gpt-5"}
    function = {"name": f"tool_{number % 10}", "arguments": json.dumps({"n": number})}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": f"call_{number:024}", "type": "function", "function": function}],
    }
    if not chunks:
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return message, [
            json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()
        ]
    choices = [[{"index": 0, "delta": {"role": "assistant", "content": f" {at}"}}] for at in range(chunks)]
    choices.append([{"index": 0, "delta": {}, "finish_reason": "stop"}])
    events = [{**head, "object": "chat.completion.chunk", "choices": each} for each in choices]
    events.append({**events[0], "choices": [], "usage": USAGE})
    return message, [f"data: {each}\n\n".encode() for each in (*map(json.dumps, events), "[DONE]")]


def time_calls(seed, calls, turns, chunks):
    """Conversations of so many turns, each of which adds a result of 2 KB."""
    times, cpu, history = [], time.process_time(), []
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if chunks else {}
    for number in range(seed, seed + calls):
        if not (number - seed) % turns:
            history = [{"role": "user", "content": f"Question {number}"}]
        message, pieces[:] = reply(number, chunks)
        started = time.thread_time()
        answer = client.chat.completions.create(model="gpt-5", messages=history, tools=TOOLS, **streaming)
        if chunks:
            deque(answer, 0)
        times.append(time.thread_time() - started)
        result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"]}
        history = [*history, message, {**result, "content": contenders.result_of(2000, number, False)}]
    flush()
    return {"p50": statistics.median(times) * 1e6, "cpu": (time.process_time() - cpu) / calls * 1e6}


answers, sys.stdout = sys.stdout, sys.stderr  # some peers print banners
_, flush = getattr(contenders, contenders.NAME)()
SWITCH_ON.get(contenders.NAME, list)()
pieces = []
transport = httpx.MockTransport(
    lambda _: httpx.Response(200, headers={"content-type": "application/json"}, content=iter(pieces))
)
client = openai.OpenAI(api_key="none", http_client=httpx.Client(transport=transport))
for request in sys.stdin:
    print(json.dumps(time_calls(**json.loads(request))), file=answers, flush=True)
