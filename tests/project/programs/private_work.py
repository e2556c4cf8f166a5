"""Passes a marker through every kind of call. A collector's URL gives the program its own tracer."""

import asyncio
import contextlib
import sys

import agenthood

if sys.argv[1:]:
    from tests.exporters.programs.own_tracer import install_tracer

    install_tracer(sys.argv[1])

marker = "zq-marker-7f3a"


@agenthood.tool
def echo(text, **more):
    return {marker: [text, text.encode()]}


@agenthood.tool
async def fail(text):
    raise ValueError(text)


@agenthood.tool
def stream(text):
    yield text
    raise agenthood.Parked(text)


response = {"id": "r1", "model": "gpt-4o", "choices": [marker], "usage": {"prompt_tokens": 3}}
for work in (
    lambda: echo(marker, **{marker: 1}),
    lambda: asyncio.run(fail(marker)),
    lambda: list(stream(marker)),
):
    with contextlib.suppress(ValueError, agenthood.Parked), agenthood.run("a"):
        agenthood.record_usage(response)
        work()
