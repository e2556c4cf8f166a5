"""A project with all five surfaces, used as a host would use it."""

import asyncio
import json
import subprocess

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from agenthood import count_tokens
from tests.hosts.samples import SAVED_AS, contents, markdown, pretty, write
from tests.support.receivers import wait_for
from tests.support.sandbox import program

pytestmark = pytest.mark.extended

MARKER = "zebra-confidential"
GUARD = """grep -q 'rm -rf' && { echo "refusé" >&2; exit 2; } || echo '{"continue": true}'"""
EXTENSIONS = {
    ".claude/skills/release/SKILL.md": markdown("Tag, then publish.", name="release", description="Livrer"),
    ".claude/skills/release/checklist.md": "1. 変更履歴\n2. Тесты\n",
    ".claude/commands/fix.md": markdown("Fix $ARGUMENTS.", description="Fix: a bug", argument_hint="[id]"),
    ".claude/agents/critic.md": markdown("Be exact.", name="critic", description="Reviews a change"),
}


async def use(server, folder):
    parameters = StdioServerParameters(**server, cwd=folder)
    async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await session.list_tools()
        return (await session.call_tool("echo", {"message": MARKER})).content[0].text


@pytest.mark.parametrize(("scope", "form"), [("project", "clean"), ("user", "bom and crlf")])
def test_install_use_report_and_uninstall(box, scope, form):
    root, servers = (box.work, ".mcp.json") if scope == "project" else (box.user, ".claude.json")
    # The server's own environment must not reach agenthood's imports, nor its home.
    write(
        box.root, {"shadow/msgspec.py": "raise SystemExit(1)", "shadow/agenthood.py": "raise SystemExit(1)"}
    )
    bare = {"PATH": "/nowhere", "HOME": str(box.root / "shadow"), "PYTHONPATH": str(box.root / "shadow")}
    server = {"command": program("node"), "args": [program("mcp-server-everything"), "stdio"], "env": bare}
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": GUARD}]}]}
    files = {servers: pretty(mcpServers={"démo": server}), ".claude/settings.json": pretty(hooks=hooks)}
    write(root, {name: SAVED_AS[form](text) for name, text in {**files, **EXTENSIONS}.items()})
    before = contents(box.root)

    box.cli("install", "--scope", scope, "--yes")
    server = json.loads((root / servers).read_bytes())["mcpServers"]["démo"]
    assert asyncio.run(use(server, box.root / "shadow")) == f"Echo: {MARKER}"
    settings = json.loads((root / ".claude/settings.json").read_bytes())
    line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    for command, reply in (
        ("ls", (0, b'{"continue": true}\n', b"")),
        ("rm -rf", (2, b"", "refusé\n".encode())),
    ):
        payload = json.dumps(
            {"hook_event_name": "PreToolUse", "tool_input": {"command": f"{command} {MARKER}"}}
        )
        env = {"PATH": "/usr/bin:/bin", "HOME": str(box.user)}
        done = subprocess.run(line, shell=True, input=payload.encode(), capture_output=True, env=env, cwd="/")
        assert (done.returncode, done.stdout, done.stderr) == reply

    wait_for(lambda: sum(row["scope"] != "tool_defs" for row in box.steps("call", "tool_defs", "hook")) == 3)
    board = box.report("telemetry", "leaderboard", "--by", "surface", "--scope", scope)
    rows = {row["surface"]: row for row in board["rows"]}
    assert {surface: (row["name"], row["kind"]) for surface, row in rows.items()} == {
        "server": ("echo", "runtime"),
        "hook": ("PreToolUse", "runtime"),
        "skill": ("release", "static"),
        "command": ("fix", "static"),
        "subagent": ("critic", "static"),
    }
    assert (rows["server"]["server"], rows["server"]["calls"], rows["hook"]["calls"]) == ("démo", 1, 2)
    assert rows["server"]["output_tokens"] == count_tokens(f"Echo: {MARKER}", "claude").tokens
    subagent = sum(count_tokens(text, "claude").tokens for text in ("Be exact.", "Reviews a change"))
    assert (rows["subagent"]["input_tokens"], rows["subagent"]["output_tokens"]) == (subagent, 0)
    for total, surfaces in ("runtime", "server"), ("hooks", "hook"), ("static", "skill command subagent"):
        parts = [rows[surface]["total_tokens"] for surface in surfaces.split()]
        assert all(parts) and board["totals"][total]["total_tokens"] == sum(parts)
    assert board["totals"]["definition_tokens"] > 0
    assert MARKER.encode() not in box.stored_bytes()

    box.cli("uninstall", "--yes")
    assert contents(box.root) == before
