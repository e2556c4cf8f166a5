"""Read the events of format version 1 as today's records. Most of their fields have kept their names."""

from collections.abc import Sequence
from typing import Any

import msgspec

from agenthood.records import Confidence, Record, Run, Step, summed_runs

# The kind of event in each table. Runs come first, since steps are added to them.
TABLES = {"runs": "run", "calls": "call", "model_calls": "model", "shares": "share", "faults": "fault"}
_MODEL_DEFAULTS = {"input_tokens": 0, "output_tokens": 0, "confidence": Confidence.NATIVE}
_KNOWN_TO_SERVERS = ("session", "consumer", "host", "launch")  # only MCP servers and proxies filled these in


class _RunTotals(msgspec.Struct):
    """Imported runs that are known only as a sum."""

    ts: int
    member: str
    succeeded: int = 0
    failed: int = 0
    duration_us: int = 0


def decode(line: bytes) -> Sequence[Record]:
    """One line of a version 1 journal. Raises `msgspec.DecodeError` if it is no event."""
    event = msgspec.json.decode(line, type=dict[str, Any])
    kind = event.pop("kind", "")
    if kind == "run_totals":
        return summed_runs(**msgspec.structs.asdict(msgspec.convert(event, _RunTotals)))
    return [record_of(kind, event)]


def record_of(kind: str, event: dict[str, Any]) -> Record:
    """An event from a journal's line or from a table's row."""
    if kind == "run":
        return msgspec.convert(event, Run)
    return msgspec.convert(_as_step(kind, event), Step, strict=False)  # SQLite stores a flag as 0 or 1


def _as_step(kind: str, event: dict[str, Any]) -> dict[str, Any]:
    scope = event.get("scope", "call")
    match kind:
        case "call" if scope == "hook":
            return event
        case "call":
            seen_by = "server" if any(map(event.get, _KNOWN_TO_SERVERS)) else "agent"
            return {**event, "scope": scope, "seen_by": seen_by}
        case "model":
            scope = "model" if scope == "call" else "model_turn"
            outcome = "failed" if event.get("error") else "succeeded"
            return {**_MODEL_DEFAULTS, **event, "scope": scope, "outcome": outcome}
        case "share":
            return {**event, "scope": "share", "cause": "tool", "seen_by": "agent"}
        case "fault":
            return {**event, "scope": "fault", "name": event.get("place")}
    raise msgspec.ValidationError("no such kind of event")
