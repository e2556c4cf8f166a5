"""An instrumented agent whose tools are on an MCP server: the agent's view has each call once."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.clients.formats import Answer
from tests.integrations.mcp.wire import HERE, SERVE, calls, installed, pick
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import program

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
SHOP = [sys.executable, str(HERE / "shop.py"), "mcp"]
PROXY = [*SERVE, "--name", "web", "--install-scope", "project", "--"]
PYDANTIC_AI = PROGRAMS / "mcp_by_pydantic_ai.py"
AGENTS = PROGRAMS / "mcp_by_agents.py"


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
    command = [sys.executable, agent, json.dumps(target), *filter(None, [prefix])]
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
    box.cli("run", "shopper", "--", sys.executable, AGENTS, json.dumps(SHOP))
    assert rows(box, "server") == [("shopper", "echo", "shop")]


def test_calls_of_one_name_by_two_clients_to_two_servers(box):
    agent = PROGRAMS / "mcp_echo.py"
    box.env["NOT_INSTRUMENTED"] = "1"
    script = [sys.executable, agent]
    other = box.start(*script, json.dumps(PROXY + SHOP), "999")
    box.cli("run", "asker", "--", *script, json.dumps(SHOP), "111")
    assert other.wait() == 0
    echoes = [row for row in box.steps("call") if row["name"] == "echo"]
    assert pick(echoes, "seen_by", "server") == [("agent", "shop"), ("server", "web")]


def test_a_name_that_the_server_did_not_list(box):
    agent = PROGRAMS / "mcp_unlisted_name.py"
    box.env["NOT_INSTRUMENTED"] = "1"
    box.cli("run", "asker", "--", sys.executable, agent, json.dumps(SHOP))
    assert rows(box, "outcome") == [("asker", "(not offered)", "failed")]
    assert b"MARKER" not in box.stored_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_calls_that_no_model_sees_keep_their_member_and_outcome(box, version):
    python = installed("mcp1", "python") if version == 1 else sys.executable
    box.run(python, PROGRAMS / "mcp_two_members.py", json.dumps([*PROXY, python, *SHOP[1:]]))
    expected = []
    for member, size in (("ann", 5), ("bob", 300_000)):
        expected += [(member, "echo", "succeeded", size + 11)] * 20
        expected += [(member, "fail", "failed", 13), (member, "hang", "cancelled", 2)]
    assert rows(box, "outcome", "input_bytes") == expected


def test_a_call_of_two_rounds_is_one_row(box):
    agent = PROGRAMS / "mcp_two_rounds.py"
    target = json.dumps([*PROXY, sys.executable, str(HERE / "asking.py")])
    box.cli("run", "asker", "--", sys.executable, agent, target)
    assert rows(box, "outcome", "output_bytes") == [("asker", "ask", "succeeded", 5)]


def test_a_task_is_one_row_with_its_result(box):
    agent = PROGRAMS / "mcp_task.py"
    target = json.dumps([*PROXY, program("mcp-server-everything"), "stdio"])
    done = box.cli("run", "asker", "--", installed("mcp1", "python"), agent, target)
    size = int(done.stdout)
    assert rows(box, "outcome", "output_bytes") == [("asker", "simulate-research-query", "succeeded", size)]
