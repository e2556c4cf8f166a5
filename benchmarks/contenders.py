"""One contender, in its own environment: `python contenders.py NAME OTLP_URL STATSD_PORT [once]`.

It answers each JSON request on stdin with one timing, so that a driver can interleave contenders.
"""

import asyncio
import functools
import json
import os
import statistics
import sys
import sysconfig
import time
from pathlib import Path

NAME, URL, PORT = sys.argv[1:4]


def flush_global_provider():
    from opentelemetry import trace

    trace.get_tracer_provider().force_flush()


def nothing():
    return (lambda function: function), (lambda: None)


def around(enter):
    """A decorator from a generator that is sent the result."""

    def decorate(function):
        def finish(steps, result):
            try:
                steps.send(result)
            except StopIteration:
                return result

        def plain(number):
            next(steps := enter(number))
            return finish(steps, function(number))

        async def coroutine(number):
            next(steps := enter(number))
            return finish(steps, await function(number))

        return functools.wraps(function)(coroutine if asyncio.iscoroutinefunction(function) else plain)

    return decorate


def token_counter():
    import tiktoken

    encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    return lambda value: len(
        encode(value if isinstance(value, str) else json.dumps(value, separators=(",", ":")))
    )


def tiktoken_alone():
    count = token_counter()

    def enter(number):
        count({"number": number}), count((yield))

    return around(enter), (lambda: None)


def by_hand():
    from datadog.dogstatsd.base import DogStatsd
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{URL}/v1/traces")))
    tracer, count = provider.get_tracer("by-hand"), token_counter()
    statsd = DogStatsd("127.0.0.1", int(PORT), disable_telemetry=True, origin_detection_enabled=False)

    def enter(number):
        with tracer.start_as_current_span("execute_tool work") as span:
            started = time.perf_counter()
            result = yield
            sent, received = count({"number": number}), count(result)
            span.set_attributes({"input_tokens": sent, "output_tokens": received})
            statsd.increment("tool.calls", tags=["tool:work"])
            statsd.increment("tool.input_tokens", sent, tags=["tool:work"])
            statsd.increment("tool.output_tokens", received, tags=["tool:work"])
            statsd.distribution("tool.duration", time.perf_counter() - started, tags=["tool:work"])

    return around(enter), provider.force_flush


def agenthood_without_spans():
    os.environ.update(AGENTHOOD_METRICS_EXPORT__TYPE="statsd", AGENTHOOD_METRICS_EXPORT__PORT=PORT)
    import agenthood

    def flush():
        from agenthood.core import process
        from agenthood.store.ledger.opening import open_ledger

        agenthood.flush()
        with open_ledger(process.current().config.home):  # so that the ingest is in the figure
            pass

    return agenthood.tool, flush


def agenthood():
    os.environ["AGENTHOOD_OTEL__ENDPOINT"] = URL
    return agenthood_without_spans()


def openlit():
    import openlit

    Path("prices.json").write_text("{}")
    openlit.init(otlp_endpoint=URL, pricing_json="prices.json")
    return openlit.trace, flush_global_provider


def traceloop():
    os.environ["TRACELOOP_TELEMETRY"] = "false"
    from traceloop.sdk import Traceloop, decorators

    Traceloop.init(api_endpoint=URL, telemetry_enabled=False)
    return decorators.tool(), flush_global_provider


def logfire():
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = URL
    import logfire

    logfire.configure(send_to_logfire=False, console=False)
    return logfire.instrument(), logfire.force_flush


def langfuse():
    from langfuse import Langfuse, observe

    return observe(as_type="tool"), Langfuse(public_key="public", secret_key="secret", base_url=URL).flush


def ddtrace():
    os.environ.update(DD_TRACE_AGENT_URL=URL, DD_DOGSTATSD_URL=f"udp://127.0.0.1:{PORT}")
    for feature in ("INSTRUMENTATION_TELEMETRY", "REMOTE_CONFIGURATION", "CRASHTRACKING"):
        os.environ[f"DD_{feature}_ENABLED"] = "false"
    from ddtrace.llmobs import LLMObs, decorators

    LLMObs.enable(ml_app="bench", agentless_enabled=False)
    return decorators.tool, LLMObs.flush


@functools.cache
def corpus():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text(errors="ignore") for path in files)


def result_of(size, seed, structured):
    """A slice of source code that no other seed gives."""
    start = seed * 7919 % (len(corpus()) - size)
    text = corpus()[start : start + (size * 6 // 10 if structured else size)]
    return (
        [{"file": "a.py", "line": at, "text": line} for at, line in enumerate(text.splitlines())]
        if structured
        else text
    )


async def time_calls(size, calls, seed, pause, structured=False, awaited=False, repeated=False):
    results = [result_of(size, seed if repeated else seed + number, structured) for number in range(calls)]

    def work(number):
        return results[number]

    async def work_later(number):
        return results[number]

    tool, times, cpu = decorate(work_later if awaited else work), [], time.process_time()
    for number in range(calls):
        started = time.perf_counter()
        await tool(number) if awaited else tool(number)
        times.append(time.perf_counter() - started)
        if pause:
            time.sleep(pause)
    flush()
    return {"p50": statistics.median(times) * 1e6, "cpu": (time.process_time() - cpu) / calls * 1e6}


def answer(request):
    """Only awaited calls have an event loop."""
    work = time_calls(**request)
    if request.get("awaited"):
        return asyncio.run(work)
    try:
        work.send(None)
    except StopIteration as stop:
        return stop.value


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # some peers print banners
    decorate, flush = globals()[NAME]()
    if sys.argv[4:]:
        tool = decorate(lambda number: "The quick brown fox jumps over the lazy dog. " * 5)
        (sys.modules["agenthood"].member("once")(tool) if NAME.startswith("agenthood") else tool)(1)
    else:
        for request in sys.stdin:
            print(json.dumps(answer(json.loads(request))), file=answers, flush=True)
