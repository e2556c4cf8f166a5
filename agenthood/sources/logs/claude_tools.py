"""Claude Code's tool calls, results and compactions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from agenthood.measure.snapshots import snapshot
from agenthood.sources.logs import claude
from agenthood.sources.logs.content import as_seen
from agenthood.sources.logs.events import Event, Kind
from agenthood.sources.logs.readers import Lines, Log
from agenthood.sources.logs.records import Record, as_name, digest, split_tool


class Block(Record):
    type: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = False


class Cleared(Record, rename="camel"):
    compacted_tool_ids: tuple[str, ...] = ()


class Line(claude.Entry):
    subtype: str | None = None
    is_compact_summary: bool | None = False
    microcompact_metadata: Cleared | None = None


_decode_content = msgspec.json.Decoder(list[Block] | str | None).decode


class Tools(Lines):
    RECORD = Line
    NEEDLES = (b"put_tokens", b"tool_use", b"ompact")

    model: str = ""

    def take(self, line: Line, path: str) -> Iterator[Event]:
        session, thread = claude.whose(line, path)
        if line.subtype == "compact_boundary" or line.is_compact_summary:
            yield Event(Kind.COMPACTED, 0, thread)
        for call in line.microcompact_metadata.compacted_tool_ids if line.microcompact_metadata else ():
            yield Event(Kind.CLEARED, digest(call), thread)
        if (message := line.message) is None or message.model == "<synthetic>":
            return
        self.model, kind = (
            as_name(message.model or self.model),
            Kind.EARLY_CALL,
        )  # gateways give usage at the end
        if message.usage and any((usage := message.usage.buckets())[:4]):
            kind = Kind.CALL
            yield Event(Kind.TURN, claude.identify(line, message, usage, session, thread)[0], thread)
        for block in _blocks(message):
            if block.type == "tool_use":
                server, tool = split_tool(block.name)
                sent = snapshot(block.input)
                yield Event(kind, digest(block.id), thread, server, tool, sent, model=self.model)
            elif block.type == "tool_result":
                ref, seen, failed = digest(block.tool_use_id), as_seen(block.content), bool(block.is_error)
                yield Event(Kind.RESULT, ref, thread, received=seen, error=failed, model=self.model)


def logs() -> Iterator[Log]:
    return claude.transcripts(Tools)


def _blocks(message: claude.Message) -> list[Block]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := _decode_content(message.content), list):
            return content
    return []
