"""Read usage and conversations from the logs that coding agents write."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from agenthood.hosts.registry import WITH_LOGS, Host, host_named, load

if TYPE_CHECKING:
    from agenthood.hosts.logs.readers import Log

# Requests that leave no trace at all in a host's logs.
_UNLOGGED = {
    "opencode": "its requests for titles",
    "gemini-cli": "compactions",
    "hermes": "subagents' replies that come as it exits",
}


def find_logs(host: str, *, tools: bool = False) -> "list[Log]":
    """A host's log files, each with the reader of its usage, or with `tools` of its conversations."""
    traits = host_named(host, WITH_LOGS).traits
    return list(load(traits.conversations if tools else traits.usage).logs())


def notes_on_uncounted(wanted: Collection[str], with_files: Collection[str]) -> Iterator[str]:
    """Notes on the hosts that are in use here, and whose tokens cannot be counted.

    `wanted` are the hosts of a report, and `with_files` those of them that have a log.
    """
    named = len(wanted) < len(WITH_LOGS)
    for host in Host:
        if host.traits.note and host not in with_files and (host in wanted or not named):
            yield from filter(None, [load(host.traits.note).note(named)])


def notes_on_unlogged(hosts: Collection[str]) -> list[str]:
    """Notes on what some hosts spend without logging it."""
    return [
        f"{host} does not log {what}, so a total lacks them; `agenthood reconcile --logs` shows any gap"
        for host, what in _UNLOGGED.items()
        if host in hosts
    ]
