"""Codex's tool calls, results and compactions."""

from collections.abc import Iterator
from typing import Any

from agenthood.formats.usage import field
from agenthood.measure.snapshots import snapshot
from agenthood.sources.logs import codex
from agenthood.sources.logs.content import as_seen
from agenthood.sources.logs.events import Event, Kind
from agenthood.sources.logs.readers import Log
from agenthood.sources.logs.records import Request, digest, split_tool

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


class Payload(codex.Payload):
    role: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    output: Any = None
    invocation: Any = None
    result: Any = None


class Line(codex.Line):
    payload: Payload


class Tools(codex.Rollout):
    RECORD = Line
    NEEDLES = (b"payload",)

    # Some versions log a response's counts before its items, and some after. Whichever of the two
    # follows the user's message tells which.
    counts_first: bool | None = None
    awaited: bool = False  # items have been logged whose counts have not
    script: int = 0  # a custom tool that is running, and may be calling MCP tools itself

    def take(self, line: Line, path: str) -> Iterator[Event]:  # type: ignore[override]
        for turn in super().take(line, path):
            if not isinstance(turn, Request) or not turn.duplicate_keys:  # a quota, or a compaction
                continue
            self.counts_first, self.awaited = self.counts_first is not False, False
            yield Event(Kind.TURN, turn.key)
        item = line.payload
        if line.type == "compacted":
            yield Event(Kind.COMPACTED)
        elif line.type == "response_item":
            yield from self._item(item)
        elif item.type == "mcp_tool_call_end":
            yield self._echo(item, digest(item.call_id or str(line.timestamp)))

    def _item(self, item: Payload) -> Iterator[Event]:
        ref = digest(item.call_id or "")
        if item.role == "user" and not self.awaited:
            self.counts_first = None
        elif item.role == "assistant" or item.type in ("reasoning", *_CALLS):
            self.counts_first = bool(self.counts_first)
            self.awaited = not self.counts_first
        if item.type in _CALLS:
            self.script = ref if item.type == "custom_tool_call" else 0
            server, tool = split_tool(item.name or "shell")
            if item.namespace and item.namespace.startswith("mcp__"):
                server, tool = item.namespace.removeprefix("mcp__").rstrip("_"), item.name or ""
            sent = snapshot(field(item, "arguments", "input", "action") or "")
            kind = Kind.EARLY_CALL if self.awaited else Kind.CALL
            yield Event(kind, ref, "", server, tool, sent, model=self.model)
        elif (item.type or "").removesuffix("_output") in _CALLS:
            self.script = 0
            yield Event(Kind.RESULT, ref, received=as_seen(item.output), model=self.model)

    def _echo(self, item: Payload, ref: int) -> Event:
        done, failure = field(item.result, "Ok"), field(item.result, "Err")
        return Event(
            Kind.INNER if self.script not in (0, ref) else Kind.ECHO,
            ref,
            server=str(field(item.invocation, "server") or ""),
            tool=str(field(item.invocation, "tool") or ""),
            sent=snapshot(field(item.invocation, "arguments") or ""),
            received=as_seen(field(done, "content") or failure),
            error=failure is not None or bool(field(done, "isError", "is_error")),
            model=self.model,
        )


def logs() -> Iterator[Log]:
    return codex.logs(Tools)
