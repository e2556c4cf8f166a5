"""Where each coding agent keeps its settings, commands, skills and subagents."""

import glob
import os
import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from agenthood.hosts.registry import Host


class Scope(StrEnum):
    """Whose settings they are."""

    USER = "user"
    PROJECT = "project"


# A pattern starts with a name from `_roots`. A file's value is the keys of its MCP servers and hooks.
SETTINGS = {
    Host.CLAUDE_CODE: {
        "claude-state/.claude.json": "mcpServers",
        "claude/settings.json": "hooks",
        "project/.mcp.json": "mcpServers",
        "project/.claude/settings.json": "hooks",
        "project/.claude/settings.local.json": "hooks",
    },
    Host.CLAUDE_DESKTOP: {"apps/Claude/claude_desktop_config.json": "mcpServers"},
    Host.CODEX: {
        "codex/config.toml": "mcp_servers hooks",
        "codex/hooks.json": "hooks",
        "project/.codex/config.toml": "mcp_servers hooks",
        "project/.codex/hooks.json": "hooks",
    },
    Host.GEMINI: {
        "gemini/.gemini/settings.json": "mcpServers hooks",
        "project/.gemini/settings.json": "mcpServers hooks",
    },
    Host.CURSOR: {
        "home/.cursor/mcp.json": "mcpServers",
        "home/.cursor/hooks.json": "hooks",
        "project/.cursor/mcp.json": "mcpServers",
        "project/.cursor/hooks.json": "hooks",
    },
    Host.VSCODE: {
        "apps/Code/User/mcp.json": "servers",
        "apps/Code/User/profiles/*/mcp.json": "servers",
        "apps/Code - Insiders/User/mcp.json": "servers",
        "copilot/hooks/*.json": "hooks",
        "project/.vscode/mcp.json": "servers",
        "project/.github/hooks/*.json": "hooks",
    },
}
# Files that are only read: an administrator's rules, and lists of the projects that a host has run in.
POLICIES = {
    Host.CLAUDE_CODE: {
        "claude/remote-settings.json": "hooks",
        "claude-system/managed-settings.json": "hooks",
        "claude-system/managed-settings.d/*.json": "hooks",
    },
    Host.CODEX: {"codex-system/requirements.toml": "", "codex-system/config.toml": "mcp_servers"},
    Host.GEMINI: {
        "gemini/.gemini/projects.json": "",
        "gemini/.gemini/extensions/*/hooks/hooks.json": "hooks",
        "gemini-system/settings.json": "hooks",
        "gemini-system/system-defaults.json": "hooks",
    },
}
# A folder's value is each surface in it, with the ending of its files.
FOLDERS = {
    Host.CLAUDE_CODE: {
        "claude/skills": "skill:SKILL.md",
        "claude/commands": "command:.md",
        "claude/agents": "subagent:.md",
        "project/.claude/skills": "skill:SKILL.md",
        "project/.claude/commands": "command:.md",
        "project/.claude/agents": "subagent:.md",
    },
    Host.CODEX: {
        "home/.agents/skills": "skill:SKILL.md",
        "codex/skills": "skill:SKILL.md",
        "codex/prompts": "command:.md",
        "codex/agents": "subagent:.toml",
        "project/.agents/skills": "skill:SKILL.md",
        "project/.codex/skills": "skill:SKILL.md",
        "project/.codex/agents": "subagent:.toml",
    },
    Host.GEMINI: {
        "gemini/.agents/skills": "skill:SKILL.md",
        "gemini/.gemini/skills": "skill:SKILL.md",
        "gemini/.gemini/commands": "command:.toml",
        "gemini/.gemini/agents": "subagent:.md",
        "project/.agents/skills": "skill:SKILL.md",
        "project/.gemini/skills": "skill:SKILL.md",
        "project/.gemini/commands": "command:.toml",
        "project/.gemini/agents": "subagent:.md",
    },
    Host.CURSOR: {
        "home/.cursor/skills": "skill:SKILL.md",
        "home/.cursor/commands": "command:.md",
        "home/.cursor/agents": "subagent:.md",
        "project/.cursor/skills": "skill:SKILL.md",
        "project/.cursor/commands": "command:.md",
        "project/.cursor/agents": "subagent:.md",
    },
    Host.VSCODE: {
        "copilot/skills": "skill:SKILL.md",
        "copilot/agents": "subagent:.agent.md",
        "apps/Code/User/prompts": "command:.prompt.md subagent:.agent.md",
        "project/.github/skills": "skill:SKILL.md",
        "project/.github/prompts": "command:.prompt.md",
        "project/.github/agents": "subagent:.md",
    },
}
# Instruction files, or folders of them with their ending. With `imports` a file may name more by `@path`,
# and one that is `overridden` is not read beside AGENTS.override.md.
INSTRUCTIONS = {
    Host.CLAUDE_CODE: {
        "claude/CLAUDE.md": "imports",
        "claude/rules": ".md imports",
        "project/CLAUDE.md": "imports",
        "project/CLAUDE.local.md": "imports",
        "project/.claude/CLAUDE.md": "imports",
        "project/.claude/rules": ".md imports",
    },
    Host.CODEX: {
        "codex/AGENTS.override.md": "",
        "codex/AGENTS.md": "overridden",
        "project/AGENTS.override.md": "",
        "project/AGENTS.md": "overridden",
    },
    Host.GEMINI: {"gemini/.gemini/GEMINI.md": "imports", "project/GEMINI.md": "imports"},
    Host.CURSOR: {"project/AGENTS.md": "", "project/.cursorrules": "", "project/.cursor/rules": ".mdc"},
    Host.VSCODE: {
        "apps/Code/User/prompts": ".instructions.md",
        "project/AGENTS.md": "",
        "project/.github/copilot-instructions.md": "",
        "project/.github/instructions": ".instructions.md",
    },
}


class Location(NamedTuple):
    """A file or folder of a host, with its value from one of the tables above."""

    host: Host
    scope: Scope
    path: str
    holds: tuple[str, ...]


def existing(table: dict[Host, dict[str, str]], project: str, scope: Scope) -> Iterator[Location]:
    """What a table names for one scope and is there."""
    roots = _roots(project)
    for host, patterns in table.items():
        for pattern, holds in patterns.items():
            root, _, rest = pattern.partition("/")
            if (root == "project") == (scope is Scope.PROJECT):
                for path in sorted(glob.glob(os.path.join(glob.escape(roots[root]), rest))):
                    yield Location(host, scope, os.path.abspath(path), tuple(holds.split()))


def settings_files(project: str) -> list[Location]:
    """A file that is reached twice, as in the home folder or through a link, is listed once."""
    found: dict[tuple[str, tuple[str, ...]], Location] = {}
    for scope in Scope:
        for location in existing(SETTINGS, project, scope):
            found.setdefault((os.path.realpath(location.path), location.holds), location)
    return list(found.values())


def policy_files() -> list[Location]:
    """The files of `POLICIES` that are there."""
    return list(existing(POLICIES, "", Scope.USER))


def project_root() -> str:
    """The nearest folder of this repository that has a host's files, else the working directory."""
    folders = folders_up_to_repository()
    for folder in folders:
        if any(any(existing(table, folder, Scope.PROJECT)) for table in (SETTINGS, FOLDERS)):
            return folder
    return folders[-1]


def folders_up_to_repository() -> list[str]:
    """The working directory and, in a repository, each folder above it up to the top of that."""
    folders = [os.getcwd()]
    while not os.path.exists(os.path.join(folders[-1], ".git")):
        if (parent := os.path.dirname(folders[-1])) == folders[-1]:
            return folders[:1]
        folders.append(parent)
    return folders


def user_folder(name: str) -> str:
    """A folder by the name that the tables use: `apps` is where desktop programs keep their settings."""
    return _roots("")[name]


def _roots(project: str) -> dict[str, str]:
    home = os.path.expanduser("~")

    def chosen(variable: str, *default: str) -> str:
        return os.path.expanduser(os.environ.get(variable) or os.path.join(home, *default))

    def by_system(linux: str, darwin: str, win32: str) -> str:
        return {"darwin": darwin, "win32": win32}.get(sys.platform, linux)

    def managed(linux: str, darwin: str, win32: str) -> str:
        return os.environ.get("AGENTHOOD_SYSTEM_ROOT", "") + by_system(linux, darwin, win32)

    support, shared = "/Library/Application Support", os.environ.get("PROGRAMDATA", "C:/ProgramData")
    return {
        "project": project,
        "home": home,
        "apps": by_system(
            chosen("XDG_CONFIG_HOME", ".config"), home + support, chosen("APPDATA", "AppData", "Roaming")
        ),
        "claude": chosen("CLAUDE_CONFIG_DIR", ".claude"),
        "claude-state": chosen("CLAUDE_CONFIG_DIR"),
        "claude-system": managed("/etc/claude-code", f"{support}/ClaudeCode", "C:/Program Files/ClaudeCode"),
        "codex": chosen("CODEX_HOME", ".codex"),
        "codex-system": managed("/etc/codex", "/etc/codex", f"{shared}/OpenAI/Codex"),
        "copilot": chosen("COPILOT_HOME", ".copilot"),
        "gemini": chosen("GEMINI_CLI_HOME"),
        "gemini-system": managed("/etc/gemini-cli", f"{support}/GeminiCli", f"{shared}/gemini-cli"),
    }
