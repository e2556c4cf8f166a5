"""An instrumented server: `shop.py mcp|fastmcp [PORT]`, on whichever version of `mcp` is installed."""

import os
import sys
from importlib.metadata import version

import anyio

import agenthood

kind, *port = sys.argv[1:]
options = {"host": "127.0.0.1", "port": int(port[0])} if port else {}
if os.environ.get("OWN_PROVIDER"):
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(os.environ["OWN_PROVIDER"])))
    trace.set_tracer_provider(provider)

if kind == "fastmcp":
    from fastmcp import FastMCP

    server = FastMCP("shop", instructions="Be brief.")
    options["show_banner"] = False
elif version("mcp").startswith("1."):
    from mcp.server.fastmcp import FastMCP

    server, options = FastMCP("shop", instructions="Be brief.", **options), {}
else:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("shop", instructions="Be brief.")


@server.tool()
def echo(text: str) -> str:
    return text


if not os.environ.get("NOT_INSTRUMENTED"):
    agenthood.instrument_mcp(agenthood.instrument_mcp(server))


@agenthood.tool(server="database")
def query(sql):
    return "rows"


@server.tool(name="find")
@agenthood.tool
def search(text: str) -> dict[str, str]:
    return {"found": query(text)}


@server.tool()
def fail(text: str) -> str:
    raise ValueError(text)


@server.tool()
async def hang() -> str:
    await anyio.sleep(600)


@server.tool()
def unused() -> None:
    pass


server.run("streamable-http" if port else "stdio", **options)
