"""Settings and extensions in each host's own shape, and the ways in which people save them."""

import json
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
SAVED_AS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
}
SERVERS = {
    "db": {"command": "uvx", "args": ["db-mcp", "--schéma", "日本語"], "env": {"DB_PASSWORD": "hunter2-env"}},
    "данные": {"command": "/opt/data server/run"},
    "empty": {"type": "stdio", "command": "tiny", "args": []},
    "remote": {"type": "http", "url": "http://127.0.0.1:9/mcp", "headers": {"X-Key": "hunter2-header"}},
}
LINE = """jq -r '.tool_input.command' | grep -q "rm -rf" && echo 'arrêt' >&2"""
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": LINE, "timeout": 10}]}]}
CODEX = """\
# Réglages
model = "gpt-5"   # aligned

[mcp_servers.db]  # the database
command = 'uvx'
args = [
  "db-mcp",  # pinned below
  '--schéma',
]
env = { DB_PASSWORD = "hunter2-env" }

[profiles.fast]
model = "gpt-5-mini"

[mcp_servers."данные"]
command = "/opt/data server/run" # no args

[mcp_servers.remote]
url = "http://127.0.0.1:9/mcp"

[[hooks.PreToolUse]]
matcher = "Bash"

[[hooks.PreToolUse.hooks]]
type = "command"
command = 'python3 "$(git rev-parse --show-toplevel)/.codex/check.py"'
"""
VSCODE = """\
// Serveurs
{
\t"inputs": [{"type": "promptString", "id": "key"}],
\t"servers": {
\t\t/* "old": {"command": "gone"}, */
\t\t"db": {
\t\t\t"command": "uvx", // see http://127.0.0.1/docs
\t\t\t"args": ["db-mcp", "${workspaceFolder}", "a//b",],
\t\t},
\t},
}
"""


def pretty(**sections):
    return json.dumps(sections, indent=2, ensure_ascii=False) + "\n"


_SERVERS, _HOOKS = pretty(mcpServers=SERVERS), pretty(hooks=HOOKS)
_BOTH = pretty(theme="café", mcpServers=SERVERS, hooks=HOOKS)
_CURSOR_HOOKS = pretty(version=1, hooks={"afterFileEdit": [{"command": "./format.sh"}]})
_COPILOT_HOOKS = pretty(
    hooks={"preToolUse": [{"type": "command", "bash": "./a.sh", "powershell": "./a.ps1"}]}
)
_PRIVATE = pretty(numStartups=3, mcpServers=SERVERS, projects={"/w/shop": {"mcpServers": SERVERS}})
# A path under the sandbox: its host, how many wrappers it gets, and its text.
SETTINGS = {
    "user/.claude.json": ("claude-code", 6, _PRIVATE),
    "user/.claude/settings.json": ("claude-code", 1, _HOOKS.replace("jq", "yq")),
    "user/.config/Claude/claude_desktop_config.json": ("claude-desktop", 3, _SERVERS),
    "user/.codex/config.toml": ("codex", 3, CODEX),
    "user/.codex/hooks.json": ("codex", 1, _HOOKS),
    "user/.gemini/settings.json": ("gemini-cli", 4, _BOTH.replace("jq", "yq")),
    "user/.cursor/mcp.json": ("cursor", 3, _SERVERS),
    "user/.cursor/hooks.json": ("cursor", 1, _CURSOR_HOOKS),
    "user/.config/Code/User/mcp.json": ("vscode", 1, VSCODE),
    "user/.copilot/hooks/mine.json": ("vscode", 1, _COPILOT_HOOKS),
    "work/.mcp.json": ("claude-code", 3, _SERVERS),
    "work/.claude/settings.json": ("claude-code", 1, _HOOKS),
    "work/.claude/settings.local.json": ("claude-code", 1, _HOOKS.replace("jq", "xq")),
    "work/.codex/config.toml": ("codex", 3, CODEX.replace("данные", "сведения")),
    "work/.codex/hooks.json": ("codex", 1, _HOOKS),
    "work/.gemini/settings.json": ("gemini-cli", 4, _BOTH),
    "work/.cursor/mcp.json": ("cursor", 3, _SERVERS),
    "work/.cursor/hooks.json": ("cursor", 1, _CURSOR_HOOKS),
    "work/.vscode/mcp.json": ("vscode", 1, VSCODE),
    "work/.github/hooks/team.json": ("vscode", 1, _COPILOT_HOOKS),
}


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(root):
    """Every file but agenthood's own."""
    paths = (path for path in root.rglob("*") if path.is_file() and ".agenthood" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def markdown(body, **fields):
    lines = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items())
    return f"---\n{lines}---\n\n{body}\n"
