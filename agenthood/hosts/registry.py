"""The one list of coding agents. Hooks import it on every dispatch, so it holds data and little else."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from agenthood.errors import AgenthoodError


class Traits(NamedTuple):
    """What agenthood knows of a host."""

    title: str
    logs: str = ""  # the module in `agents` that reads its usage; empty if it logs no token counts
    tools: bool = False  # a module `conversations` beside it reads its conversations
    family: str | None = None  # a model of the family that it runs, if it runs one family
    clients: tuple[str, ...] = ()  # how its `clientInfo` names start in MCP, beside its own name
    uncounted: str = "it logs no token counts"  # why it has no `logs`


class Host(StrEnum):
    """A coding agent, by the name that reports and options use."""

    traits: Traits

    def __new__(cls, name: str, traits: Traits) -> Self:
        host = str.__new__(cls, name)
        host._value_, host.traits = name, traits
        return host

    CLAUDE_CODE = "claude-code", Traits("Claude Code", "claude.usage", tools=True, family="claude")
    CLAUDE_DESKTOP = "claude-desktop", Traits("Claude Desktop", family="claude", clients=("claude-ai",))
    CODEX = "codex", Traits("Codex", "codex.usage", tools=True, family="gpt-5")
    GEMINI = "gemini-cli", Traits("Gemini CLI", "gemini.usage", tools=True, family="gemini")
    OPENCODE = "opencode", Traits("OpenCode", "opencode.usage", tools=True)
    COPILOT = "copilot-cli", Traits("Copilot CLI", "copilot.usage")
    QWEN = "qwen-code", Traits("Qwen Code", "qwen.usage", tools=True)
    AMP = "amp", Traits("Amp", "amp")
    GOOSE = "goose", Traits("Goose", "goose")
    PI = "pi", Traits("pi", "pi.usage", tools=True)
    CURSOR = "cursor", Traits("Cursor", "cursor.usage")
    VSCODE = "vscode", Traits("Copilot in VS Code", "vscode.usage", clients=("visual-studio-code",))
    CLINE = "cline", Traits("Cline", "cline.usage")
    ROO = "roo-code", Traits("Roo Code", "roo")
    KILO = "kilo", Traits("Kilo Code", "kilo")
    DROID = "droid", Traits("Factory Droid", "droid")
    KIMI = "kimi", Traits("Kimi Code", "kimi")
    OPENCLAW = "openclaw", Traits("OpenClaw", "openclaw")
    HERMES = "hermes", Traits("Hermes Agent", "hermes")
    VIBE = "mistral-vibe", Traits("Vibe", "vibe")
    ZED = "zed", Traits("Zed", "zed")
    CRUSH = (
        "crush",
        Traits("Crush", uncounted="it logs no token counts but those of a session's last request"),
    )


WITH_LOGS = tuple(host.value for host in Host if host.traits.logs)
WITH_TOOLS = tuple(host.value for host in Host if host.traits.tools)
_BY_NAME = {host.value: host for host in Host}


def host_named(name: str, among: Iterable[str] = Host, option: str = "--host") -> Host:
    """The host that a user means: `claude`, `Claude Code` and `claude-code` are the same."""
    wanted, hosts = spelled(name), [_BY_NAME[each] for each in among]
    for host in hosts:
        if wanted in (host, host.partition("-")[0], spelled(host.traits.title)):
            return host
    if among is WITH_LOGS and wanted in _BY_NAME:
        raise AgenthoodError(f"{wanted} has no usage to report: {_BY_NAME[wanted].traits.uncounted}")
    raise AgenthoodError(f"{option} is {name!r}; use one of {', '.join(hosts)}")


def family_of(name: str) -> str | None:
    """A model of the family that the named host runs. None if it runs many, or is not a known host."""
    return _BY_NAME[name].traits.family if name in _BY_NAME else None


def spelled(name: str) -> str:
    """A name as the registry spells it: in lower case, with hyphens between its words."""
    return "-".join(name.lower().replace("_", " ").split())
