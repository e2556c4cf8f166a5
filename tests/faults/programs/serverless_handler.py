"""Takes the form of the run, and a collector's URL if the application has its own provider."""

import asyncio
import os
import sys

from spending import size, spend

import agenthood

if sys.argv[2:]:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider, export

    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter(sys.argv[2] + "/v1/traces")))


async def handler(form):
    if form == "async with":
        async with agenthood.run("a"):
            spend(), size("x")
    elif form == "no run":
        spend(), size("x"), size("y")
    else:
        with agenthood.run("a"):
            spend(), size("x")
    os.kill(os.getpid(), 9)


work = handler(sys.argv[1])
work.send(None) if sys.argv[1] == "with" else asyncio.run(work)
