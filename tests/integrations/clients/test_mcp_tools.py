"""An instrumented agent whose tools are on an MCP server: the agent's view has each call once."""

import json
import subprocess
import sys

import pytest

from tests.integrations.clients.formats import Answer
from tests.integrations.mcp.wire import HERE, SERVE, calls, installed, pick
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
    seen = [row for row in box.steps("call") if row["seen_by"] == "agent" and row["server"] != "database"]
    return pick(seen, "member", "name", *fields)


@pytest.mark.parametrize(
    ("agent", "target", "prefix"),
    [(PYDANTIC_AI, SHOP, ""), (PYDANTIC_AI, PROXY + SHOP, "my_"), (AGENTS, PROXY + SHOP, "")],
    ids=["instrumented", "proxied and prefixed", "agents"],
)
def test_the_agent_and_the_server_each_have_a_view(box, provider, agent, target, prefix):
    shop(box, provider, agent, target, prefix)
    wait_for(lambda: any(row["server"] == "database" for row in calls(box)))  # the server's last word
    names = ["echo", "find", "unused"]
    assert rows(box, "server") == [("shopper", name, "shop") for name in names]
    assert sorted(row["name"] for row in box.steps("call") if row["seen_by"] == "server") == names

    (tools,) = (row["tools"] for row in box.report("status")["rows"] if row["name"] == "shopper")
    assert pick(tools, "server", "name", "calls") == [("shop", name, 1) for name in names]
    assert all(tool["carried_tokens"] for tool in tools)
    assert b"MARKER" not in box.stored_bytes()


def test_over_http(box, provider):
    shop(box, provider, PYDANTIC_AI, over_http(box))
    assert rows(box, "server") == [("shopper", name, "shop") for name in ("echo", "find", "unused")]


def test_a_server_that_is_not_measured(box, provider):
    box.env["NOT_INSTRUMENTED"] = "1"
    provider.script += [Answer(calls=[("call_1", "echo", {"text": "hello"})]), Answer()]
    box.cli("run", "shopper", "--", sys.executable, box.script(PRELUDE + AGENTS), json.dumps(SHOP))
    assert rows(box, "server") == [("shopper", "echo", "shop")]


def test_calls_of_one_name_by_two_clients_to_two_servers(box):
    agent = """
from mcp import Client, StdioServerParameters
async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.call_tool("echo", {"text": sys.argv[2]})
asyncio.run(main())
"""
    box.env["NOT_INSTRUMENTED"] = "1"
    script = [sys.executable, box.script(PRELUDE + agent)]
    other = box.start(*script, json.dumps(PROXY + SHOP), "999")
    box.cli("run", "asker", "--", *script, json.dumps(SHOP), "111")
    assert other.wait() == 0
    echoes = [row for row in box.steps("call") if row["name"] == "echo"]
    assert pick(echoes, "seen_by", "server") == [("agent", "shop"), ("server", "web")]


def test_a_name_that_the_server_did_not_list(box):
    agent = """
import contextlib
from mcp import Client, StdioServerParameters
async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.list_tools()
        with contextlib.suppress(Exception):
            await client.call_tool("echo(text='MARKER')", {})
asyncio.run(main())
"""
    box.env["NOT_INSTRUMENTED"] = "1"
    box.cli("run", "asker", "--", sys.executable, box.script(PRELUDE + agent), json.dumps(SHOP))
    assert rows(box, "outcome") == [("asker", "(not offered)", "failed")]
    assert b"MARKER" not in box.stored_bytes()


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
