"""What readers make of a log: model requests, in names and numbers."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from agenthood.formats.billing import modifiers
from agenthood.formats.openai.usage import OpenAIUsage
from agenthood.formats.values import Count as Count
from agenthood.records import Usage, clean_name
from agenthood.store.log_index.projects import Project

NO_PROJECT = Project()
COMPACTION = "compaction"  # as a subagent's name and type, for requests that only summarise the history
_PATH = re.compile(r"[/~]|\.\.?/|[A-Za-z]:[/\\]")
_FAST = re.compile(r"((?:gpt|claude)-.+)-fast")
_SUBSCRIPTIONS = (
    *("github-copilot", "google-gemini-cli", "gemini-cli", "claude-code", "chatgpt-codex", "copilot-chat"),
    *("cline", "cline-pass", "kilo", "vscode-lm", "zed.dev", "nous", "openai-native"),
)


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
    charge: int | None = None  # nano-dollars that a gateway says it charged, which outrank the price list


class Total(Struct, gc=False):
    """A host's own total for a session, whose requests may be in several files. Reports check it."""

    session: str
    tokens: int
    lineage: int = 0  # shared by sessions whose totals run on from each other's, as a fork's does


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
    """Fit to be stored. A model may be named by its file's path, or by an ARN with an account number."""
    if name.startswith("arn:"):
        from agenthood.formats.providers import model_name

        return model_name(name)
    return clean_name(folder_name(name) if _PATH.match(name) else name)


def cache_inside(prompt: Count, read: Count, write: Count, output: Count, reasoning: Count = 0) -> Usage:
    """From counts that overlap as OpenAI's do: the cache is in the prompt, and reasoning in the output."""
    counts = OpenAIUsage(
        prompt, output, cached_tokens=read, cache_creation_input_tokens=write, reasoning_tokens=reasoning
    )
    billed = counts.billed()
    return billed[0].usage if billed else Usage()


def at_speed(model: str, usage: Usage) -> tuple[str, Usage]:
    """Some hosts offer a faster tier as a model of its own, such as `gpt-5.4-fast`."""
    if not (match := _FAST.fullmatch(model)):
        return model, usage
    tier = modifiers(speed="fast") if model.startswith("claude") else modifiers(service_tier="priority")
    return match[1], usage._replace(tier=tier)


def root_of(session: str, parents: Mapping[str, str]) -> str:
    """The session that a subagent works for, however deep it is nested."""
    for _ in parents:  # no more steps than there are children, even if they go round in a circle
        if session not in parents:
            break
        session = parents[session]
    return session


def seller(provider: str | None) -> str:
    """A subscription has no prices of its own, so its models get their makers', as Copilot CLI's do."""
    return "" if provider is None or provider.replace("_", "-") in _SUBSCRIPTIONS else provider


def split_tool(name: str) -> tuple[str, str]:
    """The server and the tool of `mcp__server__tool`. A host's own tool has no server."""
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return (server, tool) if tool and name.startswith("mcp__") else ("", name)
