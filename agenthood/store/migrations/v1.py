"""Format version 1: its events, each of which reads as today's records."""

from collections.abc import Sequence

from msgspec import Struct, json
from msgspec.structs import asdict

from agenthood import records
from agenthood.records import Confidence, Outcome, Record, Step, View


class _Event(Struct, tag_field="kind", gc=False):
    ts: int


class Run(_Event, tag="run"):
    """A run's start or end."""

    id: str
    member: str
    outcome: Outcome | None = None
    duration_us: int = 0
    error: str = ""
    parent: str = ""
    pid: int = 0
    machine: str = ""

    def record(self) -> Record:
        """The same, in today's form."""
        return records.Run(**asdict(self))


class Call(_Event, tag="call"):
    """A tool call, a definition or a hook's dispatch."""

    name: str
    scope: str = "call"
    member: str = ""
    run: str = ""
    server: str = ""
    outcome: Outcome = "succeeded"
    error: str = ""
    duration_us: int | None = None
    input_bytes: int | None = None
    output_bytes: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    confidence: Confidence = Confidence.HEURISTIC
    project: str = ""
    session: str = ""
    host: str = ""
    consumer: str = ""
    consumer_source: str = ""
    install_scope: str = ""
    launch: str = ""

    def record(self) -> Record:
        """The same, in today's form. Only MCP servers and their proxies knew a session or a host."""
        view: View = "server" if self.session or self.consumer or self.host or self.launch else "agent"
        return Step(**asdict(self), seen_by="" if self.scope == "hook" else view)


class ModelCall(_Event, tag="model"):
    """A model request."""

    provider: str
    model: str
    scope: str = "call"
    member: str = ""
    run: str = ""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = None
    confidence: Confidence = Confidence.NATIVE
    partial: bool = False
    error: str = ""
    duration_us: int | None = None
    project: str = ""
    session: str = ""
    host: str = ""

    def record(self) -> Record:
        """The same, in today's form."""
        step = Step(**asdict(self), outcome="failed" if self.error else "succeeded")
        step.scope = "model" if self.scope == "call" else "model_turn"
        return step


class Share(_Event, tag="share"):
    """A tool's part in the cost of model requests."""

    name: str
    member: str = ""
    server: str = ""
    carried_tokens: int = 0
    cost: int | None = None

    def record(self) -> Record:
        """The same, in today's form."""
        return Step(**asdict(self), scope="share", cause="tool", seen_by="agent")


class Fault(_Event, tag="fault"):
    """Something that agenthood swallowed or dropped."""

    place: str
    error: str
    count: int = 1

    def record(self) -> Record:
        """The same, in today's form."""
        return Step(self.ts, "fault", self.place, error=self.error, count=self.count)


class RunTotals(_Event, tag="run_totals"):
    """Runs that are known only as a sum."""

    member: str
    succeeded: int = 0
    failed: int = 0
    duration_us: int = 0


Event = Run | Call | ModelCall | Share | Fault
# Each detail table's columns are its event's fields. Runs come first, since steps are added to them.
TABLES: dict[str, type[Event]] = {
    "runs": Run,
    "calls": Call,
    "model_calls": ModelCall,
    "shares": Share,
    "faults": Fault,
}
_decode = json.Decoder(Event | RunTotals).decode


def decode(line: bytes) -> Sequence[Record]:
    """One line of a version 1 journal."""
    event: Event | RunTotals = _decode(line)
    return records.summed_runs(**asdict(event)) if isinstance(event, RunTotals) else [event.record()]
