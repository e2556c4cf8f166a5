"""Hand-written JSON-RPC, and proxies to send it through.

With `cat` as the server a test writes both sides: its requests come back as the server's own, which are
not measured, and its replies come back as the server's replies.
"""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.sandbox import TOOLS

HERE = Path(__file__).parent
SERVE = (sys.executable, "-m", "agenthood", "serve")


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(id, name, arguments=None, **params):
    return request(id, "tools/call", name=name, arguments=arguments or {}, **params)


def initialize(client="test-client", revision="2025-03-26"):
    info = {"name": client, "version": "1"}
    return request(0, "initialize", protocolVersion=revision, capabilities={}, clientInfo=info)


def reply(id, **result):
    return {"jsonrpc": "2.0", "id": id, "result": result}


def says(id, text, **result):
    return reply(id, content=[{"type": "text", "text": text}], **result)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def lines(*messages):
    return b"".join(
        (each if isinstance(each, bytes) else json.dumps(each).encode()) + b"\n" for each in messages
    )


def play(box, *messages, options=(), **more):
    """Send messages through the stdio proxy, insist that they pass unchanged, and give the calls' rows."""
    proxy = open_proxy(box, "cat", options=options, stderr=subprocess.PIPE, **more)
    for message in messages:
        exchange(proxy, lines(message))
    assert (proxy.communicate(), proxy.returncode) == ((b"", b""), 0)
    return calls(box)


def exchange(proxy, data):
    writer = threading.Thread(target=lambda: (proxy.stdin.write(data), proxy.stdin.flush()))
    writer.start()
    unchanged = proxy.stdout.read(len(data)) == data
    writer.join()
    assert unchanged


def calls(box, scope="call"):
    return [row for row in box.steps("call", "tool_defs", "hook") if row["scope"] == scope]


def pick(rows, *fields):
    return sorted(tuple(row[field] for field in fields) for row in rows)


def open_proxy(box, *command, options=(), **more):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return box.start(*SERVE, "--name", "docs", *options, "--", *command, **pipes, **more)


class Raw:
    """A client of the older revisions, by hand."""

    def __init__(self, box, command, revision="2025-03-26", **options):
        self.server = box.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
        self.ask(initialize("codex-mcp-client", revision))
        self.tell({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def tell(self, message):
        self.server.stdin.write(lines(message))

    def ask(self, message):
        self.tell(message)
        while (answer := json.loads(self.server.stdout.readline())).get("id") != message["id"]:
            pass
        return answer


class HttpProxy:
    def __init__(self, box, url, *options, **more):
        command = (*SERVE, "--name", "web", "--url", url, "--port", 0, *options)
        self.process = box.start(*command, stderr=subprocess.PIPE, text=True, **more)
        announced = self.process.stderr.readline()
        found = re.fullmatch(r"agenthood: serving (http://127\.0\.0\.1:(\d+)/mcp)\n", announced)
        assert found, announced + self.process.stderr.read()
        self.url, self.port = found[1], int(found[2])

    def stop(self):
        """Gives what else it said."""
        self.process.terminate()
        said = self.process.stderr.read()
        assert self.process.wait() == 0
        return said


def installed(environment, name):
    path = TOOLS / environment / "bin" / name
    return str(path) if path.exists() else pytest.skip(f"{path} is not installed; see .ci/run")
