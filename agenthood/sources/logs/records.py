"""What readers make of a log: model requests, in names and numbers."""

import re
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct
from xxhash import xxh3_64_intdigest

from agenthood.model import Usage, clean_name
from agenthood.store.usage_projects import Project

NO_PROJECT = Project()
Count = Annotated[int, Meta(ge=0, le=10**12)] | None
_PATH = re.compile(r"[/~]|\.\.?/|[A-Za-z]:[/\\]")
_SUBSCRIPTIONS = ("github-copilot", "google-gemini-cli", "gemini-cli", "claude-code", "chatgpt-codex")


class Record(Struct, gc=False):
    """A part of a host's format. Only the fields that are declared are decoded."""


class Request(Struct, gc=False):
    """One model request, or a sum of them.

    Copies share a `key`, and the one with the highest `rank` is kept; the first seen, if they tie. Where
    copies cannot share a key, they share `duplicate_keys`: a request is left out if another was the first to
    have a duplicate key that it is `superseded_by`, or if none has one that it `requires`.
    """

    key: int
    ts: int
    usage: Usage
    provider: str
    model: str
    session: str  # a subagent's is that of the session that it works for
    project: Project = NO_PROJECT
    subagent: str = ""
    rank: int = 0
    duplicate_keys: tuple[int, ...] = ()
    superseded_by: tuple[int, ...] = ()
    requires: tuple[int, ...] = ()
    partial: int = 0  # 1 if the host never wrote the final output count
    summed: int = 0  # how many requests, if this is a sum whose parts are not known
    branch: str = ""
    subagent_type: str = ""


def digest(text: str) -> int:
    """Ids and paths are kept as 64-bit hashes."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) - 2**63


def epoch_ms(when: datetime) -> int:
    """A time with no zone is taken to be in UTC."""
    return round((when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp() * 1000)


def folder_name(path: str | None) -> str:
    """The last part of a path from any system."""
    return (path or "").replace("\\", "/").rstrip("/").rpartition("/")[2]


def as_name(name: str) -> str:
    """Fit to be stored. A local model is often named by its file's path."""
    return clean_name(folder_name(name) if _PATH.match(name) else name)


def cache_inside(prompt: int | None, read: int | None, write: int | None, output: int | None) -> Usage:
    """The four buckets, from a prompt figure that has the cache in it."""
    prompt, read, write = prompt or 0, read or 0, write or 0
    return Usage(prompt - read - write if read + write <= prompt else prompt, read, write, output or 0)


def seller(provider: str | None) -> str:
    """A subscription has no prices of its own, so its models get their makers', as Copilot CLI's do."""
    return "" if provider is None or provider.replace("_", "-") in _SUBSCRIPTIONS else provider


def split_tool(name: str) -> tuple[str, str]:
    """The server and the tool of `mcp__server__tool`. A host's own tool has no server."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return (server, tool) if tool and name.startswith("mcp__") else ("", name)
