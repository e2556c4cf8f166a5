"""An instrumented agent whose tools are on an MCP server: one row per call, whoever else sees it."""

import json
import os
import subprocess
import sys
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood.sources.mcp.offers import Offer, Offers, Taker, Watch
from tests.sources.clients.formats import Answer
from tests.sources.mcp.wire import HERE, SERVE, HttpProxy, call, calls, installed, lines, pick
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import program

SHOP = [sys.executable, str(HERE / "shop.py"), "mcp"]
PROXY = [*SERVE, "--name", "web", "--install-scope", "project", "--"]
# Servers get the home, and none of the agent's other variables.
PRELUDE = """
import asyncio, json, os, sys
target = json.loads(sys.argv[1])
if isinstance(target, list):
    names = ("AGENTHOOD_HOME", "AGENTHOOD_DEBUG", "NOT_INSTRUMENTED")
    env = {name: os.environ[name] for name in names if name in os.environ}
    stdio = {"command": target[0], "args": target[1:], "env": env}
"""
PYDANTIC_AI = """
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
tools = MCPToolset(target if isinstance(target, str) else StdioTransport(**stdio, keep_alive=False))
Agent("openai-chat:nova", toolsets=[tools.prefixed("my") if sys.argv[2:] else tools]).run_sync("Go")
"""
AGENTS = """
from agents import Agent, Runner
from agents.mcp import MCPServerStdio
async def main():
    async with MCPServerStdio(stdio, client_session_timeout_seconds=60) as server:
        await Runner.run(Agent(name="shopper", model="nova", mcp_servers=[server]), "Go")
asyncio.run(main())
"""
CLIENT = """
import agenthood
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
agenthood.instrument()
async def shop(session, member, text):
    async with agenthood.run(member):
        for _ in range(20):
            assert (await session.call_tool("echo", {"text": text})).content[0].text == text
        await asyncio.wait([hung := asyncio.ensure_future(session.call_tool("hang"))], timeout=0.1)
        await session.call_tool("fail", {"text": "no"})  # by its answer, the server has had the other call
        hung.cancel()
        await asyncio.wait([hung])
async def main():
    async with stdio_client(StdioServerParameters(**stdio)) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        await asyncio.gather(shop(session, "ann", "a" * 5), shop(session, "bob", "b" * 300_000))
asyncio.run(main())
"""


def over_http(box):
    port = free_port()
    box.start(*SHOP, port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for_port(port)
    return f"http://127.0.0.1:{port}/mcp"


def shop(box, provider, agent, target, prefix=""):
    asked = [("echo", {"text": "MARKER"}), ("find", {"text": "x"}), ("unused", {})]
    provider.script += [
        Answer(calls=[(f"call_{name:_>24}", prefix + name, arguments) for name, arguments in asked]),
        Answer(),
    ]
    command = [sys.executable, box.script(PRELUDE + agent), json.dumps(target), *filter(None, [prefix])]
    box.cli("run", "shopper", "--", *command)


def rows(box, *fields):
    return pick([row for row in calls(box) if row["server"] != "database"], "member", "name", *fields)


@pytest.mark.parametrize(
    ("agent", "target", "prefix", "server", "launch"),
    [
        (PYDANTIC_AI, SHOP, "", "shop", ""),
        (PYDANTIC_AI, PROXY + SHOP, "my_", "web", "binary"),
        (AGENTS, PROXY + SHOP, "", "web", "binary"),
    ],
    ids=["instrumented", "proxied and prefixed", "agents"],
)
def test_a_call_that_the_server_also_sees_is_one_row(
    box, provider, udp, collector, agent, target, prefix, server, launch
):
    box.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    box.env |= {f"AGENTHOOD_METRICS_EXPORT__{key.upper()}": value for key, value in udp.export.items()}
    shop(box, provider, agent, target, prefix)
    wait_for(lambda: any(row["server"] == "database" for row in calls(box)))  # the server's last word
    names = ["echo", "find", "unused"]
    assert rows(box, "server", "launch") == [("shopper", name, server, launch) for name in names]
    assert sum(count for name, count in udp.sums().items() if name.startswith("agenthood.tool.calls")) == 3
    spans = [span.name for span in collector.spans() if "agenthood.tool.input_tokens" in span.attributes]
    assert sorted(spans) == [f"execute_tool {name}" for name in names]

    (tools,) = (row["tools"] for row in box.report("status")["rows"] if row["name"] == "shopper")
    assert pick(tools, "server", "name", "calls") == [(server, name, 1) for name in names]
    assert all(tool["carried_tokens"] for tool in tools)
    gate = box.report("telemetry", "coverage", "--connector", server, "--min", "1")
    assert sorted(row["name"] for row in gate["rows"] if row["calls"]) == names
    assert b"MARKER" not in box.stored_bytes()
    assert not any((box.home / "ledger" / "offers").iterdir())


@pytest.mark.parametrize("proxied", [False, True])
def test_over_http(box, provider, proxied):
    url = over_http(box)
    proxy = HttpProxy(box, url) if proxied else None
    shop(box, provider, PYDANTIC_AI, f"{proxy.url if proxy else url}?consumer=till")
    assert not proxy or proxy.stop() == ""
    wait_for(lambda: any(row["server"] == "database" for row in calls(box)))
    server = "web" if proxied else "shop"
    assert rows(box, "server", "consumer") == [
        ("shopper", name, server, "till") for name in ("echo", "find", "unused")
    ]


def test_a_server_that_is_not_measured(box, provider):
    box.env["NOT_INSTRUMENTED"] = "1"
    provider.script += [Answer(calls=[("call_1", "echo", {"text": "hello"})]), Answer()]
    box.cli("run", "shopper", "--", sys.executable, box.script(PRELUDE + AGENTS), json.dumps(SHOP))
    assert rows(box, "server") == [("shopper", "echo", "")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_measured_and_an_unmeasured_server_with_the_same_tool(box, provider, order):
    box.env["NOT_INSTRUMENTED"] = "1"
    for text in ("one", "other"):
        provider.script += [Answer(calls=[(f"call_{text:_>24}", "echo", {"text": text})]), Answer()]
    agent = AGENTS.replace(
        "asyncio.run(main())",
        f"""async def both():
    for words in (target, target[-{len(SHOP)}:])[::{order}]:
        stdio.update(command=words[0], args=words[1:])
        await main()
asyncio.run(both())""",
    )
    box.cli("run", "shopper", "--", sys.executable, box.script(PRELUDE + agent), json.dumps(PROXY + SHOP))
    assert rows(box, "server") == [("shopper", "echo", ""), ("shopper", "echo", "web")]


@pytest.mark.parametrize("version", [1, 2])
def test_calls_that_no_model_sees_keep_their_member_and_outcome(box, version):
    python = installed("mcp1", "python") if version == 1 else sys.executable
    box.run(python, box.script(PRELUDE + CLIENT), json.dumps([*PROXY, python, *SHOP[1:]]))
    expected = []
    for member, size in (("ann", 5), ("bob", 300_000)):
        expected += [(member, "echo", "succeeded", size + 11)] * 20
        expected += [(member, "fail", "failed", 13), (member, "hang", "cancelled", 2)]
    assert rows(box, "outcome", "input_bytes") == expected


def test_a_call_of_two_rounds_is_one_row(box):
    agent = """
from mcp import Client, StdioServerParameters
async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.call_tool("ask", {"a": 1})
asyncio.run(main())
"""
    target = json.dumps([*PROXY, sys.executable, str(HERE / "asking.py")])
    box.cli("run", "asker", "--", sys.executable, box.script(PRELUDE + agent), target)
    assert rows(box, "outcome", "output_bytes") == [("asker", "ask", "succeeded", 5)]


def test_a_task_is_one_row_with_its_result(box):
    agent = """
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
async def main():
    async with stdio_client(StdioServerParameters(**stdio)) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        made = await session.experimental.call_tool_as_task("simulate-research-query", {"topic": "owls"})
        result = await session.experimental.get_task_result(made.task.taskId, types.CallToolResult)
        print(len(result.content[0].text.encode()))
asyncio.run(main())
"""
    target = json.dumps([*PROXY, program("mcp-server-everything"), "stdio"])
    done = box.cli("run", "asker", "--", installed("mcp1", "python"), box.script(PRELUDE + agent), target)
    size = int(done.stdout)
    assert rows(box, "outcome", "output_bytes") == [("asker", "simulate-research-query", "succeeded", size)]


def test_an_offer_is_taken_once_and_only_for_its_own_call(tmp_path):
    params, offers = {"name": "echo", "arguments": {"text": "hello"}}, Offers(tmp_path)
    offer = Offer(tmp_path, params)
    assert not offers.take({**params, "name": "find"}, Taker("other"))
    assert not offers.take({**params, "arguments": {"text": "hi"}}, Taker("other"))
    assert [offers.take(params, Taker(name)) for name in ("first", "second")] == [True, False]
    assert offer.withdraw().server == "first"
    assert Offer(tmp_path, params).withdraw() is None
    assert not offers.take(params, Taker("late"))


def test_the_offer_of_a_killed_agent_lapses(tmp_path, monkeypatch):
    offer, offers, now = Offer(tmp_path, {"name": "echo"}), Offers(tmp_path), time.time()
    for later, left in ((60, 1), (2 * 86400, 0)):
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        assert not offers.take({"name": "echo"}, Taker("shop"))
        assert len(os.listdir(tmp_path / "ledger" / "offers")) == left
    assert offer.withdraw() is None


@given(st.lists(st.integers(1, 300)))
def test_a_proxy_finds_the_call_however_the_bytes_are_split(tmp_path_factory, cuts):
    home, wanted = tmp_path_factory.mktemp("home"), call("two", "echo", {"text": "héllo"})
    data = lines(call(1, "echo"), b"not JSON", wanted, call(3, "echo", {"text": "héllo"}))
    offer, watch, ends = Offer(home, wanted["params"]), Watch(home), sorted({0, len(data), *cuts})
    pieces = [data[start:end] for start, end in pairwise(ends) if data[start:end]]
    assert [id for piece in pieces for id in watch.taken(0, piece, Taker("web"), ())] == [b'"two"']
    assert offer.withdraw().server == "web"
