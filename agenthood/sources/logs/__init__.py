"""Read usage from the logs that coding agents write. A host is one module here and one name below."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenthood.errors import AgenthoodError

if TYPE_CHECKING:
    from agenthood.sources.logs.readers import Log

PLATFORMS = (
    "claude-code",
    "codex",
    "gemini-cli",
    "opencode",
    "copilot-cli",
    "qwen-code",
    "amp",
    "goose",
    "pi",
)
WITH_TOOLS = ("claude-code", "codex")  # these have a second module, named like the first with `_tools`


def find_logs(platform: str, *, tools: bool = False) -> "list[Log]":
    """A host's log files, each with the reader of its usage, or else of its tool calls."""
    module = import_module(f"{__name__}.{_short(platform)}{'_tools' * tools}")
    return list(module.logs())


def platform_named(name: str) -> str:
    """`claude`, `Claude Code` and `claude-code` are the same."""
    wanted = "-".join(name.lower().replace("_", " ").split())
    for platform in PLATFORMS:
        if wanted in (platform, _short(platform)):
            return platform
    raise AgenthoodError(f"--platform is {name!r}; use one of {', '.join(PLATFORMS)}")


def _short(platform: str) -> str:
    return platform.partition("-")[0]
