"""Copilot CLI: three sources, of which the finest counts for each session and model."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import field

from agenthood.formats import usage
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Lines, Log, roots, under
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

# What an OpenTelemetry record may describe, from the finest. Each covers the same calls in its trace.
_GRAINS = ("chat", "gen_ai.client.inference.operation.details", "copilot_chat.agent.turn", "invoke_agent")


class Counts(Record, rename="camel"):
    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0
    model: str | None = None
    accounting: Any = None

    def figures(self) -> tuple[int, ...]:
        counts = self.input_tokens, self.cache_read_tokens, self.cache_write_tokens, self.output_tokens
        return tuple(count or 0 for count in counts)


class Requests(Record):
    count: Count = 0


class Metrics(Record):
    requests: Requests = field(default_factory=Requests)
    usage: Counts = field(default_factory=Counts)


class Data(Record, rename="camel"):
    context: Any = None
    accounting: Any = None
    usage: Counts | None = None
    compaction_tokens_used: Counts | None = None
    model_metrics: dict[str, Metrics] | None = None


class Event(Record, rename="camel"):
    type: str
    timestamp: datetime
    data: Data
    id: str | None = None
    agent_id: str | None = None


class Events(Lines):
    RECORD = Event
    NEEDLES = (b"session.start", b"session.shutdown", b"session.usage_record", b"compactionTokensUsed")

    project: Project = NO_PROJECT
    itemised: bool = False
    totals: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def take(self, event: Event, path: str) -> Iterator[Request]:
        session = os.path.basename(os.path.dirname(path))
        name, ts = event.id or f"{session} {event.timestamp}", epoch_ms(event.timestamp)
        if event.type == "session.start":
            self.project = project_at(str(usage.field(event.data.context, "cwd") or ""))
        elif event.type == "session.usage_record" and (counts := event.data.usage):
            self.itemised = True
            accounting, model = counts.accounting or event.data.accounting, counts.model or ""
            source, sequence = (usage.field(accounting, key) for key in ("sourceSessionId", "sequence"))
            key = digest(f"copilot {source} {sequence}" if source and sequence else f"copilot {name} {ts}")
            request = Request(key, ts, cache_inside(*counts.figures()), "", model, session, self.project)
            request.rank, request.subagent = source == session, event.agent_id or ""
            request.duplicate_keys = (
                _source("records", session, model),
                _source(str(counts.figures()), session, ""),
            )
            yield request
        elif (counts := event.data.compaction_tokens_used) and self.itemised:  # unless a record has it too
            key, used = digest(f"copilot {name} {ts}"), cache_inside(*counts.figures())
            request = Request(key, ts, used, "", counts.model or "", session, self.project, "compaction")
            request.superseded_by = (_source(str(counts.figures()), session, ""),)
            yield request
        elif event.type == "session.shutdown" and not self.itemised:
            for model, metrics in (event.data.model_metrics or {}).items():
                *spent, requests = self._since_last(as_name(model), metrics)
                key = digest(f"copilot {name} {ts} {model}")
                request = Request(key, ts, cache_inside(*spent), "", model, session, self.project)
                request.summed, request.superseded_by = requests or 1, (_source("otel", session, model),)
                yield request

    def _since_last(self, model: str, metrics: Metrics) -> tuple[int, ...]:
        """Totals run on across resumes. Where they fall, they were started again."""
        now = (*metrics.usage.figures(), metrics.requests.count or 0)
        rise = tuple(map(int.__sub__, now, self.totals.get(model, (0,) * len(now))))
        self.totals[model] = now
        return now if min(rise) < 0 else rise


class Attributes(Record):
    input: Count = field(default=0, name="gen_ai.usage.input_tokens")
    read: Count = field(default=0, name="gen_ai.usage.cache_read.input_tokens")
    write: Count = field(default=0, name="gen_ai.usage.cache_write.input_tokens")
    created: Count = field(default=0, name="gen_ai.usage.cache_creation.input_tokens")
    output: Count = field(default=0, name="gen_ai.usage.output_tokens")
    model: str = field(default="", name="gen_ai.response.model")
    asked: str = field(default="", name="gen_ai.request.model")
    conversation: str = field(default="", name="gen_ai.conversation.id")
    operation: str = field(default="", name="gen_ai.operation.name")
    event: str = field(default="", name="event.name")


class Signal(Record, rename="camel"):
    attributes: Attributes = field(default_factory=Attributes)
    name: str = ""
    trace_id: str = ""
    span_id: str = ""
    span_context: "Signal | None" = None
    end_time: tuple[int, int] | None = None
    hr_time: tuple[int, int] | None = None


class Telemetry(Lines):
    RECORD = Signal
    NEEDLES = (b"gen_ai.usage.",)

    def take(self, signal: Signal, path: str) -> Iterator[Request]:
        said, ids = signal.attributes, signal.span_context or signal
        grain = said.event or said.operation or signal.name.partition(" ")[0]
        if grain not in _GRAINS:
            return
        seconds, nanos = signal.end_time or signal.hr_time or (0, 0)
        model, session = said.model or said.asked, said.conversation or ids.trace_id
        finer = [digest(f"copilot {ids.trace_id or session} {each}") for each in _GRAINS]
        yield Request(
            digest(f"copilot {ids.trace_id} {ids.span_id} {grain} {signal.hr_time}"),  # logs share a span
            seconds * 1000 + nanos // 10**6,
            cache_inside(said.input, said.read, said.write or said.created, said.output),
            "",
            model,
            session,
            duplicate_keys=(finer[_GRAINS.index(grain)], _source("otel", session, model)),
            superseded_by=(*finer[: _GRAINS.index(grain)], _source("records", session, model)),
            summed=grain == "invoke_agent",
        )


def logs() -> Iterator[Log]:
    for root in roots("COPILOT_HOME", "~/.copilot"):
        yield from under(os.path.join(root, "session-state"), "events.jsonl", Events)
        yield from under(os.path.join(root, "otel"), "*.jsonl", Telemetry)
    if exported := os.environ.get("COPILOT_OTEL_FILE_EXPORTER_PATH"):
        yield Log(os.path.realpath(os.path.expanduser(exported)), Telemetry)


def _source(kind: str, session: str, model: str) -> int:
    return digest(f"copilot {kind} {session} {model}")
