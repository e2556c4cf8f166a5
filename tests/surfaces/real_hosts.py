"""`make real-hosts`: Claude Code, Codex and Gemini CLI, each wrapped by `install`, against a mock model.

It runs in a network namespace that has only loopback, so that the hosts can reach nothing else.
"""

import json
import re
import subprocess
import sys
from contextlib import closing

from tests.benchmarks.harness import ISOLATE, sandbox
from tests.mcp_servers.wire import HERE, calls, pick
from tests.sdks.formats import Answer
from tests.sdks.provider import Provider, Raw
from tests.support.receivers import wait_for
from tests.support.sandbox import TOOLS
from tests.surfaces.samples import write

BIN = TOOLS / "hosts" / "node_modules" / ".bin"
SERVER = {"command": sys.executable, "args": [str(HERE / "shop.py"), "mcp"]}
TEXT = {"text": "MARKER " * 50}
HOOK = [{"hooks": [{"type": "command", "command": "wc -c >> 'payload sizes' && echo '{}'"}]}]


class Model(Provider):
    def answer(self, path, body):
        if not re.search(r"/messages(\?|$)|/responses$|enerateContent", path):
            return Raw({}, 404)
        answer = json.dumps(super().answer(path, body).body)
        return Raw(json.loads(answer.replace('"name": "echo"', '"namespace": "mcp__shop", "name": "echo"')))


def claude(url):
    hooks = dict.fromkeys(("SessionStart", "PreToolUse", "Stop"), HOOK)
    files = {".claude.json": {"mcpServers": {"shop": SERVER}}, ".claude/settings.json": {"hooks": hooks}}
    asked = [("ToolSearch", {"query": "select:mcp__shop__echo"}), ("mcp__shop__echo", TEXT)]
    return files, asked, ["-p", "go", "--model", "claude-sonnet-4-5", "--allowedTools", "mcp__shop__echo"]


def codex(url):
    """No hooks: Codex runs only those that a person has trusted."""
    settings = f"""
        model = "gpt-5"
        model_provider = "mock"
        model_providers.mock = {{name = "mock", base_url = "{url}/v1", wire_api = "responses"}}
        [mcp_servers.shop]
        command = {json.dumps(SERVER["command"])}
        args = {json.dumps(SERVER["args"])}
        required = true
        default_tools_approval_mode = "approve"
    """
    return {".codex/config.toml": settings}, [("echo", TEXT)], ["exec", "--skip-git-repo-check", "go"]


def gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "mcpServers": {"shop": {**SERVER, "trust": True}},
        "hooks": dict.fromkeys(("SessionStart", "BeforeTool", "AfterModel"), HOOK),
    }
    return (
        {".gemini/settings.json": settings},
        [("mcp_shop_echo", TEXT)],
        ["-m", "gemini-2.5-flash", "-p", "go"],
    )


def check(host, box, model):
    files, asked, arguments = host(model.url)
    write(
        box.user, {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
    )
    turns = [[(f"toolu_{at:024}", *call)] for at, call in enumerate(asked)] + [[]]
    model.script += [Answer(calls=each, cached=20_000 + 1000 * at) for at, each in enumerate(turns)]
    served = [sum(getattr(each, key) for each in model.script) for key in ("fresh", "cached", "output")]
    box.cli("install", "--yes")
    assert "It is dry." in box.run(BIN / host.__name__, *arguments, env=model.env).stdout

    def buckets(totals):
        return [totals[f"{key}_tokens"] for key in ("input", "cache_read", "output")]

    assert pick(wait_for(lambda: calls(box)), "server", "name", "output_bytes") == [("shop", "echo", 350)]
    assert buckets(box.report("usage", "report")["totals"]) == served
    if host is not codex:
        sizes = sorted((int(size),) for size in (box.work / "payload sizes").read_text().split())
        wait_for(lambda: pick(calls(box, "hook"), "input_bytes") == sizes)
    if host is gemini:
        assert buckets(box.report("leaderboard")["totals"]["host_turns"]) == served
    else:
        (tool,) = (row for row in box.report("usage", "report", "--by", "tool")["rows"] if row["server"])
        assert (tool["server"], tool["name"], tool["calls"]) == ("shop", "echo", 1)
        assert tool["carried_tokens"] == tool["total_tokens"] > 200
    assert b"MARKER" not in box.stored_bytes()
    box.cli("uninstall", "--yes")
    assert not any("--host-app" in (box.user / name).read_text() for name in files)


if __name__ == "__main__":
    if sys.argv[1:] != ["isolated"]:
        sys.exit(subprocess.call([*ISOLATE, sys.executable, "-m", __spec__.name, "isolated"]))
    for host in (claude, codex, gemini):
        with sandbox() as box, closing(Model()) as model:
            check(host, box, model)
        print(f"{host.__name__}: the ledger agrees with what was served")
