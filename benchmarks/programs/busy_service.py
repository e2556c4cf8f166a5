"""A busy async service with one product's telemetry: `python busy_service.py NAME OTLP_URL STATSD_PORT RUNS`.

Thirty agents share one event loop. A run is three model calls and two tool results of 4 KB, and the real
OpenAI SDK talks to a transport in memory that takes 20 ms. It prints its figures as JSON.
"""

import asyncio
import itertools
import json
import sys
import time
from importlib import import_module

import contenders
import httpx
import openai

AGENTS, MODEL_SECONDS, RESULT_BYTES, WARM_UP_RUNS = 30, 0.02, 4000, 60
PARAMETERS = {"type": "object", "properties": {"number": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": PARAMETERS}}
    for name, text in (("search", "Search the documents."), ("read_page", "Read one page of a document."))
]
numbers = itertools.count()


async def answer(request):
    """The model calls a tool twice, and then answers."""
    await asyncio.sleep(MODEL_SECONDS)
    number, results = next(numbers), request.content.count(b'"tool_call_id"')
    function = {"name": TOOLS[results % 2]["function"]["name"], "arguments": f'{{"number":{number}}}'}
    call = {"id": f"call_{number:024}", "type": "function", "function": function}
    said = {"tool_calls": [call]} if results < 2 else {"content": f"Here is answer {number}."}
    choice = {"index": 0, "message": {"role": "assistant", **said}}
    choice["finish_reason"] = "tool_calls" if results < 2 else "stop"
    prompt = 120 + 1000 * results
    usage = {"prompt_tokens": prompt, "completion_tokens": 20, "total_tokens": prompt + 20}
    head = {"id": f"chatcmpl-{number:024}", "object": "chat.completion", "created": 1, "model": "gpt-4o"}
    return httpx.Response(200, json={**head, "choices": [choice], "usage": usage})


def run_decorator():
    """Switch on the product's instrumentation of OpenAI, and give its way to mark a run."""
    match contenders.NAME:
        case "agenthood":
            sys.modules["agenthood"].instrument()
            return sys.modules["agenthood"].member("support")
        case "logfire":
            sys.modules["logfire"].instrument_openai()
            return sys.modules["logfire"].instrument()
        case "langfuse":
            import_module("langfuse.openai")
            return sys.modules["langfuse"].observe()
        case "traceloop":
            return import_module("traceloop.sdk.decorators").workflow()
        case "ddtrace":
            return import_module("ddtrace.llmobs.decorators").workflow
        case "openlit":
            return sys.modules["openlit"].trace
    return lambda function: function


def make_agent(tool, member):
    client = openai.AsyncOpenAI(
        api_key="none", http_client=httpx.AsyncClient(transport=httpx.MockTransport(answer))
    )

    async def search(number):
        return contenders.result_of(RESULT_BYTES, number, False)

    async def read_page(number):
        return contenders.result_of(RESULT_BYTES, number, False)

    tools = {"search": tool(search), "read_page": tool(read_page)}

    @member
    async def support(question):
        messages = [
            {"role": "system", "content": "You help customers."},
            {"role": "user", "content": question},
        ]
        while True:
            reply = await client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = await tools[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return support


async def serve(agent, runs):
    waiting = iter(range(runs))

    async def one_after_another():
        for _ in waiting:
            await agent(f"Question {next(numbers)}")

    await asyncio.gather(*(one_after_another() for _ in range(AGENTS)))


def main(runs):
    figures, sys.stdout = sys.stdout, sys.stderr  # some peers print banners
    contenders.corpus()
    with asyncio.Runner() as loop:
        started = time.perf_counter()
        tool, flush = getattr(contenders, contenders.NAME)()
        agent = make_agent(tool, run_decorator())
        loop.run(serve(agent, 1))
        set_up = time.perf_counter() - started
        loop.run(serve(agent, WARM_UP_RUNS))
        flush()
        started, cpu = time.perf_counter(), time.process_time()
        loop.run(serve(agent, runs))
        seconds = time.perf_counter() - started
        flush()
    cpu_ms = (time.process_time() - cpu) / runs * 1000
    print(json.dumps({"cpu_ms": cpu_ms, "runs_a_second": runs / seconds, "set_up": set_up}), file=figures)


if __name__ == "__main__":
    main(int(sys.argv[4]))
