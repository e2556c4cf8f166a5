"""The official client and real servers: the same results through the proxy, and all of them measured."""

import pytest

from tests.integrations.mcp.sdk_client import drive, stdio
from tests.integrations.mcp.wire import (
    HERE,
    SERVE,
    HttpProxy,
    Raw,
    call,
    calls,
    installed,
    pick,
    request,
)
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import program

pytestmark = pytest.mark.extended

EVERYTHING = [
    ("echo", {"message": "héllo 🌍 " * 9000}),
    ("get-sum", {"a": 2, "b": 3}),
    ("get-sum", {"a": "two"}),
    ("get-tiny-image", {}),
    ("get-structured-content", {"location": "Chicago"}),
    ("get-annotated-message", {"messageType": "success", "includeImage": True}),
    ("get-resource-links", {"count": 2}),
    ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
]


def check_coverage(box, script, tools, results):
    wait_for(lambda: len(calls(box)) >= len(script))
    gate = box.report("telemetry", "coverage", "--min", "1")
    called = [name for name, _ in script]
    assert pick(gate["rows"], "name", "calls", "measured") == sorted(
        (tool.name, called.count(tool.name), called.count(tool.name)) for tool in tools
    )
    assert [row["outcome"] == "failed" for row in calls(box)].count(True) == sum(
        r["is_error"] for r in results
    )
    assert {row["consumer_source"] for row in calls(box)} == {"client_info"}


def compare(box, script, *command):
    direct = drive(stdio(box, *command), script)
    assert drive(stdio(box, *SERVE, "--name", "real", "--", *command), script) == direct
    check_coverage(box, script, *direct)
    return {row["name"]: row for row in calls(box)}


def test_everything_over_stdio(box):
    rows = compare(box, EVERYTHING, program("mcp-server-everything"), "stdio")
    assert rows["echo"]["output_bytes"] == len(f"Echo: {EVERYTHING[0][1]['message']}".encode())
    assert rows["trigger-long-running-operation"]["duration_us"] >= 90_000


def test_a_real_task_counts_once_with_its_result(box):
    client = Raw(
        box, (*SERVE, "--name", "real", "--", program("mcp-server-everything"), "stdio"), "2025-11-25"
    )
    client.ask(request(1, "tools/list"))
    task = client.ask(call(2, "simulate-research-query", {"topic": "owls"}, task={}))["result"]["task"][
        "taskId"
    ]
    client.ask(request(3, "tasks/get", taskId=task))
    (block,) = client.ask(request(4, "tasks/result", taskId=task))["result"]["content"]
    client.server.terminate()
    assert pick(wait_for(lambda: calls(box)), "outcome", "output_bytes") == [
        ("succeeded", len(block["text"].encode()))
    ]


def test_everything_over_http(box):
    port = free_port()
    command = (program("node"), "--require", HERE / "loopback.cjs", program("mcp-server-everything"))
    box.start(*command, "streamableHttp", env={"PORT": port})
    wait_for_port(port)
    direct = drive(url := f"http://127.0.0.1:{port}/mcp", EVERYTHING)
    proxy = HttpProxy(box, url)
    assert drive(proxy.url, EVERYTHING) == direct
    assert proxy.stop() == ""
    check_coverage(box, EVERYTHING, *direct)
    assert len({row["session"] for row in box.steps("call", "tool_defs", "hook")}) == 1


def test_filesystem(box):
    (box.work / "big.txt").write_text(text := "a line of text\n" * 20_000)
    (box.work / "picture.png").write_bytes(b"\x89PNG" + bytes(30_000))
    script = [
        ("read_text_file", {"path": str(box.work / "big.txt")}),
        ("read_media_file", {"path": str(box.work / "picture.png")}),
        ("write_file", {"path": str(box.work / "new.txt"), "content": "new"}),
        ("list_directory", {"path": str(box.work)}),
        ("get_file_info", {"path": str(box.work / "missing")}),
    ]
    rows = compare(box, script, program("mcp-server-filesystem"), box.work)
    assert (rows["read_text_file"]["output_bytes"], rows["read_media_file"]["output_bytes"]) == (
        len(text),
        30_004,
    )
    assert str(box.work).encode() not in box.stored_bytes()


@pytest.fixture
def repository(box):
    (box.work / "a.txt").write_text("one\n")
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m first"):
        box.run(program("git"), *command.split())
    (box.work / "a.txt").write_text("two\n")
    return str(box.work)


def test_git(box, repository):
    script = [(name, {"repo_path": repository}) for name in ("git_status", "git_log", "git_diff_unstaged")]
    compare(box, script, installed("mcp-git", "mcp-server-git"), "-r", repository)
