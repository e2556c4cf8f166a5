"""The OpenTelemetry files that Copilot CLI writes if it is asked to."""

from collections.abc import Iterator

from msgspec import field

from agenthood.formats.values import Count
from agenthood.hosts.logs.readers import Lines
from agenthood.hosts.logs.records import LoggedRequest, Record, at_speed, cache_inside, digest

# What an OpenTelemetry record may describe, from the finest. Each covers the same calls in its trace.
_GRAINS = ("chat", "gen_ai.client.inference.operation.details", "copilot_chat.agent.turn", "invoke_agent")


class Attributes(Record):
    """The GenAI attributes that matter to usage."""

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
    """A span or a log record."""

    attributes: Attributes = field(default_factory=Attributes)
    name: str = ""
    trace_id: str = ""
    span_id: str = ""
    span_context: "Signal | None" = None
    end_time: tuple[int, int] | None = None
    hr_time: tuple[int, int] | None = None


class Telemetry(Lines):
    """Spans and log records. In each trace, only the most detailed kind counts."""

    RECORD = Signal
    NEEDLES = (b"gen_ai.usage.",)

    def take(self, signal: Signal, path: str) -> Iterator[LoggedRequest]:
        said, ids = signal.attributes, signal.span_context or signal
        grain = said.event or said.operation or signal.name.partition(" ")[0]
        if grain not in _GRAINS:
            return
        seconds, nanos = signal.end_time or signal.hr_time or (0, 0)
        model, session = said.model or said.asked, said.conversation or ids.trace_id
        finer = [digest(f"copilot {ids.trace_id or session} {each}") for each in _GRAINS]
        name, usage = at_speed(
            model, cache_inside(said.input, said.read, said.write or said.created, said.output)
        )
        yield LoggedRequest(
            digest(f"copilot {ids.trace_id} {ids.span_id} {grain} {signal.hr_time}"),  # logs share a span
            seconds * 1000 + nanos // 10**6,
            usage,
            "",
            name,
            session,
            duplicate_keys=(finer[_GRAINS.index(grain)], source_key("otel", session, model)),
            superseded_by=(*finer[: _GRAINS.index(grain)], source_key("records", session, model)),
            summed=grain == "invoke_agent",
        )


def source_key(kind: str, session: str, model: str) -> int:
    """The duplicate key which says that one of Copilot CLI's sources covers a session's model."""
    return digest(f"copilot {kind} {session} {model}")
