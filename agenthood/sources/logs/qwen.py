"""Qwen Code: Gemini's usage fields, filled by backends that differ on where reasoning goes.

A request may be logged as a message, as a telemetry event and in a monthly usage file, depending on the
release. Only turns of the conversation are messages. Copies share a session and the size of their prompt.
"""

import os
from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from agenthood.model import Usage
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Lines, Log, roots, under
from agenthood.sources.logs.records import (
    NO_PROJECT,
    Count,
    Record,
    Request,
    cache_inside,
    digest,
    epoch_ms,
)


class Counts(Record, rename="camel"):
    prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Count = 0

    def buckets(self) -> Usage:
        prompt, output = self.prompt_token_count or 0, self.candidates_token_count or 0
        if (self.total_token_count or 0) > prompt + output:
            output += self.thoughts_token_count or 0
        return cache_inside(prompt, self.cached_content_token_count, 0, output)


class Event(Record):
    name: str = field(name="event.name", default="")
    model: str | None = None
    subagent_name: str | None = None
    input_token_count: Count = 0
    cached_content_token_count: Count = 0
    output_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Count = 0

    def counts(self) -> Counts:
        prompt = self.input_token_count, self.cached_content_token_count
        return Counts(*prompt, self.output_token_count, self.thoughts_token_count, self.total_token_count)


class Payload(Record, rename="camel"):
    ui_event: Event | None = None


class Line(Record, rename="camel"):
    type: str
    timestamp: datetime
    uuid: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    usage_metadata: Counts | None = None
    system_payload: Payload | None = None


class Chat(Lines):
    RECORD = Line
    NEEDLES = (b"usageMetadata", b"api_response")

    def take(self, line: Line, path: str) -> Iterator[Request]:
        session = line.session_id or os.path.basename(path).removesuffix(".jsonl")
        event = line.system_payload.ui_event if line.system_payload else None
        if event and event.name.endswith(".api_response"):
            usage, model, subagent = event.counts().buckets(), event.model or "", event.subagent_name or ""
            message, own = _duplicate_keys(session, usage)
            superseded_by = () if subagent else (message,)
        elif line.type == "assistant" and line.usage_metadata:
            usage, model, subagent, superseded_by = line.usage_metadata.buckets(), line.model or "", "", ()
            own, _ = _duplicate_keys(session, usage)
        else:
            return
        key = digest(f"qwen {line.uuid or session} {line.timestamp} {model} {usage[:4]}")
        names = "", model, session, project_at(line.cwd), subagent
        yield Request(
            key, epoch_ms(line.timestamp), usage, *names, duplicate_keys=(own,), superseded_by=superseded_by
        )


class Row(Record, rename="camel"):
    id: str
    timestamp: datetime
    session_id: str
    model: str | None = None
    source: str | None = None
    input_tokens: Count = 0
    cached_tokens: Count = 0
    output_tokens: Count = 0
    thoughts_tokens: Count = 0
    total_tokens: Count = 0


class Month(Lines):
    RECORD = Row
    NEEDLES = (b'Tokens"',)

    def take(self, row: Row, path: str) -> Iterator[Request]:
        prompt = row.input_tokens, row.cached_tokens
        usage = Counts(*prompt, row.output_tokens, row.thoughts_tokens, row.total_tokens).buckets()
        names = (
            "",
            row.model or "",
            row.session_id,
            NO_PROJECT,
            "" if row.source == "main" else row.source or "",
        )
        key, ts = digest(f"qwen {row.id}"), epoch_ms(row.timestamp)
        yield Request(key, ts, usage, *names, superseded_by=_duplicate_keys(row.session_id, usage))


def logs() -> Iterator[Log]:
    for root in roots("QWEN_RUNTIME_DIR", *roots("QWEN_HOME", "~/.qwen")):
        found = under(os.path.join(root, "projects"), "*.jsonl", Chat)
        yield from (log for log in found if f"{os.sep}chats{os.sep}" in log.path.removeprefix(root))
        yield from under(os.path.join(root, "usage"), "token-usage-*.jsonl", Month)


def _duplicate_keys(session: str, usage: Usage) -> tuple[int, int]:
    """A message's and an event's."""
    return digest(f"qwen message {session} {usage.prompt}"), digest(f"qwen event {session} {usage.prompt}")
