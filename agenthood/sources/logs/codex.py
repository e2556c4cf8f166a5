"""Codex: running totals, which are written again unchanged and replayed at the start of a fork."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any, ClassVar

from agenthood.formats.usage import field
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Found, Lines, Log, Reader, roots, under
from agenthood.sources.logs.records import (
    NO_PROJECT,
    Count,
    Record,
    Request,
    as_name,
    cache_inside,
    digest,
    epoch_ms,
)
from agenthood.store.usage_projects import Project

Figures = tuple[int, ...]
_REPLAY_MS = 1000  # copies are written at once, and a real response takes longer


class Counts(Record):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0

    def figures(self) -> Figures:
        cache = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        return self.input_tokens or 0, *cache, self.output_tokens or 0


class Info(Record):
    total_token_usage: Counts | None = None
    last_token_usage: Counts | None = None


class Payload(Record):
    type: str | None = None
    id: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    model_provider: str | None = None
    forked_from_id: str | None = None
    source: Any = None
    info: Info | None = None


class Line(Record):
    timestamp: datetime
    type: str
    payload: Payload


class Rollout(Lines):
    RECORD: ClassVar[Any] = Line
    NEEDLES: ClassVar[tuple[bytes, ...]] = (b"token_count", b"turn_context", b"session_meta")

    thread: str = ""
    parent: str = ""
    session: str = ""
    project: Project = NO_PROJECT
    provider: str = "openai"
    model: str = ""
    totals: Figures = (0, 0, 0, 0)
    falls: int = 0  # totals that start again can repeat earlier ones
    replay_ends: int = 0

    def take(self, line: Line, path: str) -> Iterator[Found]:
        if line.type == "session_meta" and not self.thread:  # later ones are a parent's, replayed
            self._begin(line)
        elif line.type == "turn_context":
            self.model = as_name(line.payload.model or self.model)
        elif line.payload.type == "token_count" and line.payload.info:
            self.thread = self.thread or as_name(os.path.basename(path).removesuffix(".jsonl"))
            yield from self._count(line.payload.info, epoch_ms(line.timestamp))

    def _begin(self, line: Line) -> None:
        meta = line.payload
        spawner = field(field(field(meta.source, "subagent"), "thread_spawn"), "parent_thread_id")
        self.thread, self.replay_ends = meta.id or "", epoch_ms(line.timestamp) + _REPLAY_MS
        if isinstance(spawner, str):
            self.parent = spawner
            self.session = meta.session_id if meta.session_id and meta.session_id != meta.id else spawner
        self.parent = meta.forked_from_id or self.parent
        self.project, self.provider = project_at(meta.cwd), meta.model_provider or self.provider

    def _count(self, info: Info, ts: int) -> Iterator[Request]:
        before, last = self.totals, info.last_token_usage
        if info.total_token_usage:
            self.totals = info.total_token_usage.figures()
        elif last:
            self.totals = tuple(map(int.__add__, before, last.figures()))
        spent = last.figures() if last else tuple(map(int.__sub__, self.totals, before))
        self.falls += sum(self.totals) < sum(before)
        if self.totals == before or min(spent) < 0 or not any(spent):
            return
        request = Request(
            digest(f"codex {self.thread} {self.falls} {self.totals}"),
            ts,
            cache_inside(*spent),
            self.provider,
            self.model,
            self.session or self.thread,
            self.project,
            self.thread if self.session else "",
            duplicate_keys=(digest(f"codex {self.thread}"), digest(f"codex {self.thread} {self.totals}")),
        )
        if self.parent:
            request.superseded_by = (digest(f"codex {self.parent} {self.totals}"),)
            if ts < self.replay_ends:  # without the parent's log, only its time gives a copy away
                request.requires = (digest(f"codex {self.parent}"),)
                self.replay_ends = max(self.replay_ends, ts + _REPLAY_MS)
        yield request


def logs(reader: type[Reader] = Rollout) -> Iterator[Log]:
    for root in roots("CODEX_HOME", "~/.codex"):
        active = list(under(os.path.join(root, "sessions"), "*.jsonl", reader))
        names = {os.path.basename(log.path) for log in active}
        archived = under(os.path.join(root, "archived_sessions"), "*.jsonl", reader)
        yield from (*active, *(log for log in archived if os.path.basename(log.path) not in names))
