"""`install` leaves alone what a host knows by its command, and what git tracks."""

import json

import pytest

from tests.hosts.samples import contents, pretty, write

DB, OTHER = {"command": "uvx", "args": ["db-mcp"]}, {"command": "other"}
SERVERS = pretty(mcpServers={"db": DB, "other": OTHER})
GUARD = pretty(hooks={"PreToolUse": [{"hooks": [{"type": "command", "command": "./guard.sh"}]}]})
RULE = [{"serverCommand": ["uvx", "${UNSET:-db-mcp}"]}]
CODEX = '[mcp_servers.db]\ncommand = "uvx"\nargs = ["db-mcp"]\n'


def wrapped(path):
    return {
        name
        for name, each in json.loads(path.read_text())["mcpServers"].items()
        if "--" in each.get("args", ())
    }


def unchanged(box, reason, *options):
    before = contents(box.root)
    assert reason in box.cli("install", "--yes", *options).stderr
    assert contents(box.root) == before


@pytest.mark.parametrize(
    "file",
    [
        "user/.claude/settings.json",
        "user/.claude/remote-settings.json",
        "user/system/etc/claude-code/managed-settings.json",
        "user/system/etc/claude-code/managed-settings.d/10-mcp.json",
        "work/.claude/settings.local.json",
        "elsewhere/.claude/settings.json",
    ],
)
def test_an_allow_list_of_commands_keeps_every_server_bare(box, file):
    state = pretty(mcpServers={"db": DB, "other": OTHER}, projects={str(box.root / "elsewhere"): {}})
    write(box.root, {"user/.claude.json": state, file: pretty(allowedMcpServers=RULE)})
    unchanged(box, "allowedMcpServers")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"deniedMcpServers": RULE}, {"other"}),
        ({"allowedMcpServers": [{"serverName": "db"}]}, {"db", "other"}),
    ],
)
def test_a_denied_command_stays_denied_and_names_are_no_obstacle(box, settings, expected):
    write(box.work, {".mcp.json": SERVERS, ".claude/settings.json": pretty(**settings)})
    box.cli("install", "--yes")
    assert wrapped(box.work / ".mcp.json") == expected


@pytest.mark.parametrize(
    "plugin",
    [
        {".mcp.json": pretty(mcpServers={"its": DB})},
        {".mcp.json": pretty(its=DB)},
        {".claude-plugin/plugin.json": pretty(mcpServers={"its": DB})},
        {
            ".claude-plugin/plugin.json": pretty(mcpServers=["./a.json"]),
            "a.json": pretty(mcpServers={"its": DB}),
        },
    ],
)
def test_a_wrapper_comes_off_a_server_that_a_plugin_has_too(box, plugin):
    write(box.work, {".mcp.json": SERVERS})
    box.cli("install", "--yes")
    write(box.root / "plugin", plugin)
    index = pretty(plugins={"tools@market": [{"installPath": str(box.root / "plugin")}]})
    write(box.user, {".claude/plugins/installed_plugins.json": index})
    assert "the plugin tools has the same command" in box.cli("install", "--yes").stderr
    assert wrapped(box.work / ".mcp.json") == {"other"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"work/.claude/settings.json": GUARD, "work/.claude/settings.local.json": GUARD}, "run twice"),
        (
            {"user/.gemini/settings.json": GUARD, "user/.gemini/extensions/a/hooks/hooks.json": GUARD},
            "run twice",
        ),
        (
            {
                "user/.gemini/settings.json": GUARD,
                "work/.gemini/settings.json": pretty(hooksConfig={"disabled": ["./guard.sh"]}),
            },
            "switched off",
        ),
        (
            {
                "user/.codex/config.toml": CODEX,
                "user/system/etc/codex/requirements.toml": '[mcp_servers.db.identity]\ncommand = "uvx"',
            },
            "requirements.toml",
        ),
        (
            {"user/.codex/config.toml": CODEX, "work/.codex/config.toml": 'mcp_servers.db.args = ["b"]'},
            "two files",
        ),
    ],
)
def test_what_another_file_says_of_a_command_is_heeded(box, files, reason):
    write(box.root, files)
    unchanged(box, reason)


def test_a_hook_that_codex_trusts_is_wrapped_only_on_request(box):
    hooks = box.user / ".codex/hooks.json"
    state = f'[hooks.state."{hooks}:pre_tool_use:0:0"]\ntrusted_hash = "sha256:00"\n'
    write(box.user, {hooks: GUARD, ".codex/config.toml": state})
    unchanged(box, "Codex trusts it by its command")
    assert "open /hooks" in box.cli("install", "--yes", "--retrust").stderr
    assert "agenthood" in hooks.read_text()


def test_a_hook_switched_off_by_its_wrapper_is_not_switched_on_by_uninstall(box):
    path = box.user / ".gemini/settings.json"
    write(box.user, {path: GUARD})
    box.cli("install", "--yes")
    settings = json.loads(path.read_text())
    line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    path.write_text(text := pretty(**settings, hooksConfig={"disabled": [line]}))
    assert "switched off" in box.cli("uninstall", "--yes").stderr
    assert path.read_text() == text


@pytest.mark.parametrize("option", ["--portable", "--tracked"])
def test_tracked_files_change_only_on_request(box, option):
    write(box.work, {".mcp.json": SERVERS, ".codex/hooks.json": GUARD, ".cursor/mcp.json": SERVERS})
    box.run("git", "init", "-q")
    box.run("git", "add", ".mcp.json", ".codex")
    assert "git tracks this file" in box.cli("install", "--yes").stderr
    assert (wrapped(box.work / ".mcp.json"), wrapped(box.work / ".cursor/mcp.json")) == (
        set(),
        {"db", "other"},
    )
    box.cli("install", "--yes", option)
    assert wrapped(box.work / ".mcp.json") == {"db", "other"}
    assert (box.work / ".codex/hooks.json").read_text() == GUARD  # each teammate has trusted it
    box.cli("uninstall", "--yes")
    assert box.run("git", "diff").stdout == ""


def test_a_link_into_a_repository_of_dotfiles_is_tracked_also_without_git(box):
    write(box.root, {"dotfiles/claude.json": SERVERS})
    for command in (["init", "-q"], ["add", "."]):
        box.run("git", *command, cwd=box.root / "dotfiles")
    (box.user / ".claude.json").symlink_to(box.root / "dotfiles/claude.json")
    unchanged(box, "git tracks this file", "--portable")
    box.env["PATH"] = "/nowhere"
    unchanged(box, "git tracks this file")
