"""A host starts the MCP server and the hooks that `install` has wrapped."""

import json
import re
import sys

from real_hosts.model import BIN, GEMINI, codex_settings, save
from tests.integrations.mcp.wire import HERE, calls, pick
from tests.support.receivers import wait_for

CHECKED = "what install wrapped works, and is counted; and it works without agenthood"
SERVER = {"command": sys.executable, "args": [str(HERE / "shop.py"), "mcp"]}
TEXT = {"text": "MARKER " * 50}
HOOK = [{"hooks": [{"type": "command", "command": "wc -c >> 'payload sizes' && echo '{}'"}]}]


def claude(model):
    hooks = dict.fromkeys(("SessionStart", "PreToolUse", "Stop"), HOOK)
    files = {".claude.json": {"mcpServers": {"shop": SERVER}}, ".claude/settings.json": {"hooks": hooks}}
    model.to_call += [("ToolSearch", {"query": "select:mcp__shop__echo"}), ("mcp__shop__echo", TEXT)]
    return files, ["-p", "go", "--model", "claude-sonnet-4-5", "--allowedTools", "mcp__shop__echo"]


def codex(model):
    """No hooks: Codex runs only those that a person has trusted."""
    settings = f"""{codex_settings(model.url)}
        [mcp_servers.shop]
        command = {json.dumps(SERVER["command"])}
        args = {json.dumps(SERVER["args"])}
        required = true
        default_tools_approval_mode = "approve"
    """
    model.to_call.append(("echo", TEXT))
    return {".codex/config.toml": settings}, ["exec", "--skip-git-repo-check", "go"]


def gemini(model):
    hooks = dict.fromkeys(("SessionStart", "BeforeTool", "AfterModel"), HOOK)
    settings = {**GEMINI, "mcpServers": {"shop": {**SERVER, "trust": True}}, "hooks": hooks}
    model.to_call.append(("mcp_shop_echo", TEXT))
    return {".gemini/settings.json": settings}, ["-m", "gemini-2.5-flash", "-p", "go"]


HOSTS = (claude, codex, gemini)


def check(host, box, model):
    files, arguments = host(model)
    save(box, files)
    box.cli("install", "--yes")
    assert "It is dry." in box.run(BIN / host.__name__, *arguments).stdout

    rows = wait_for(lambda: calls(box))
    assert pick(rows, "server", "name", "output_bytes", "install_scope") == [("shop", "echo", 350, "user")]
    if host is not codex:
        sizes = sorted((int(size),) for size in (box.work / "payload sizes").read_text().split())
        wait_for(lambda: pick(calls(box, "hook"), "input_bytes") == sizes)
    if host is gemini:
        model.check(box.report("leaderboard")["totals"]["host_turns"])
    else:
        (tool,) = (row for row in box.report("usage", "report", "--by", "tool")["rows"] if row["server"])
        assert (tool["server"], tool["name"], tool["calls"]) == ("shop", "echo", 1)
        assert tool["carried_tokens"] == tool["total_tokens"] > 100, tool
    assert b"MARKER" not in box.stored_bytes()
    check_without_agenthood(host, box, model)
    if host is claude:
        check_what_a_block_tells_the_model(box, model)
        check_servers_known_by_command(box)
    box.cli("uninstall", "--yes")
    assert not any("--host-app" in (box.user / name).read_text() for name in files)


def check_without_agenthood(host, box, model):
    """The server still answers and the hooks still run when the wrappers' Python is gone."""
    files, arguments = host(model)
    for path in (*(box.user / name for name in files), *box.home.glob("hook")):
        path.write_text(
            re.sub(re.escape(sys.executable) + r"(?=[\s\",]+-E)", "/gone/python", path.read_text())
        )
    (box.work / "payload sizes").unlink(missing_ok=True)
    asked = len(model.requests)
    box.run(BIN / host.__name__, *arguments)
    assert str(model.requests[-1]).count("MARKER") >= 100 and len(model.requests) > asked  # sent, and echoed
    assert pick(calls(box), "install_scope").count(("user",)) == 1  # no wrapper saw the second call
    assert host is codex or (box.work / "payload sizes").exists()


def check_what_a_block_tells_the_model(box, model):
    """Claude Code quotes the line of a hook that blocks. That must be short, and hold no path."""
    guard = [{"hooks": [{"type": "command", "command": "echo refused >&2; exit 2"}]}]
    save(box, {".claude/settings.json": {"hooks": {"PreToolUse": guard}}})
    box.cli("install", "--yes")
    model.to_call.append(("Bash", {"command": "true"}))
    box.run(BIN / "claude", "-p", "go", "--model", "claude-sonnet-4-5", "--allowedTools", "Bash")
    quoted = re.search(r"hook error: \[(.*?)\]: refused", str(model.requests[-1]))[1]
    assert "echo refused" in quoted and str(box.root) not in quoted and len(quoted) < 100, quoted
    wait_for(lambda: ("exit_2",) in pick(calls(box, "hook"), "error"))


def check_servers_known_by_command(box):
    """Claude Code lists the same servers after `install`, with a plugin's twin and with an allow list."""

    def listed():
        lines = box.run(BIN / "claude", "mcp", "list").stdout.splitlines()
        return sorted(line.partition(": ")[0] for line in lines if str(HERE) in line)

    market = {"name": "market", "owner": {"name": "test"}, "plugins": [{"name": "twin", "source": "./twin"}]}
    plugin = {"name": "twin", "mcpServers": {"its": SERVER}}
    save(box, {"m/.claude-plugin/marketplace.json": market, "m/twin/.claude-plugin/plugin.json": plugin})
    box.run(BIN / "claude", "plugin", "marketplace", "add", box.user / "m")
    allowed = {"allowedMcpServers": [{"serverCommand": [SERVER["command"], *SERVER["args"]]}]}
    for add_rule in (
        lambda: box.run(BIN / "claude", "plugin", "install", "twin@market"),
        lambda: save(box, {".claude/settings.json": allowed, ".claude/plugins/installed_plugins.json": {}}),
    ):
        box.cli("uninstall", "--yes")
        add_rule()
        assert listed() == ["shop"], box.run(BIN / "claude", "mcp", "list").stdout
        box.cli("install", "--yes")
        assert listed() == ["shop"], box.run(BIN / "claude", "mcp", "list").stdout
