"""Read usage from the logs that coding agents write: a host is one module here and one registry line."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenthood.hosts.registry import host_named

if TYPE_CHECKING:
    from agenthood.hosts.logs.readers import Log


def find_logs(host: str, *, tools: bool = False) -> "list[Log]":
    """A host's log files, each with the reader of its usage, or else of its tool calls."""
    reader = host_named(host).traits.logs
    if tools:
        reader = reader.replace(".usage", ".conversations")
    return list(import_module(f"agenthood.hosts.agents.{reader}").logs())
