"""Events become counters here and nowhere else, so StatsD's increments add up to the ledger's totals."""

from collections.abc import Callable, Iterable

from agenthood.model import Call, Confidence, Event, Fault, ModelCall, Run, RunTotals, Share
from agenthood_exporters.counters import Counters, Labels

_FAMILY_OF_SCOPE = {"call": "tool", "tool_defs": "tool_defs", "hook": "hook"}


def tally(events: Iterable[Event], counters: Counters, bound: Callable[[str, Labels], Labels]) -> None:
    """Add events to counters. A row also counts its events by confidence, under each level's name."""
    labels: Labels
    for event in events:
        if isinstance(event, Call):
            family = _FAMILY_OF_SCOPE[event.scope]
            labels = (
                (event.server, event.name) if family == "hook" else (event.member, event.server, event.name)
            )
            row = counters.row(family, labels := bound(family, labels))
            row["calls"] += 1
            row["errors"] += event.outcome == "failed"
            row["input"] += event.input_tokens or 0
            row["output"] += event.output_tokens or 0
            row[event.confidence] += 1
            if not event.measured:
                row["unmeasured"] += 1
            if event.duration_us is not None:
                counters.observe(family, labels, event.duration_us)
        elif isinstance(event, Run):
            if event.outcome:
                row = counters.row("run", labels := bound("run", (event.member,)))
                row["failed"] += 0  # an alert on the first failure needs the zero before it
                row[event.outcome] += 1
                counters.observe("run", labels, event.duration_us)
        elif isinstance(event, ModelCall):
            _tally_model_call(event, counters, bound)
        elif isinstance(event, Share):
            row = counters.row("tool", bound("tool", (event.member, event.server, event.name)))
            row["carried"] += event.carried_tokens
            if event.cost is not None:
                row["cost"] += event.cost
        elif isinstance(event, RunTotals):
            row = counters.row("run", bound("run", (event.member,)))
            row["succeeded"] += event.succeeded
            row["failed"] += event.failed
            row["duration_us"] += event.duration_us
        elif isinstance(event, Fault):
            counters.row("fault", bound("fault", (event.place, event.error)))["count"] += event.count


def _tally_model_call(call: ModelCall, counters: Counters, bound: Callable[[str, Labels], Labels]) -> None:
    family = "model" if call.scope == "call" else "turn"
    labels = bound(
        family, (call.member, call.provider, call.model) if family == "model" else (call.host, call.model)
    )
    row = counters.row(family, labels)
    row["calls"] += 1
    row[call.confidence] += 1
    for name, value in (
        ("input", call.input_tokens),
        ("cache_read", call.cache_read_tokens),
        ("cache_write", call.cache_write_tokens),
        ("output", call.output_tokens),
        ("errors", int(bool(call.error))),
        ("unpriced", int(call.unpriced)),
        ("estimated", int(call.confidence != Confidence.NATIVE)),
    ):
        if value:
            row[name] += value
    if call.cost is not None:
        row["cost"] += call.cost
    if call.duration_us is not None:
        counters.observe(family, labels, call.duration_us)
