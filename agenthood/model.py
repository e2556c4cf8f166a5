"""What agenthood records: names and numbers, never content. These are the journal's format, version 1.

Times (`ts`) are epoch milliseconds, durations are microseconds and money is nano-dollars.
"""

import re
import time
import zlib
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import Literal

from msgspec import Struct

NANO = 10**9
MAX_NAME_BYTES = 120
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Outcome = Literal["succeeded", "failed", "parked", "cancelled"]
Scope = Literal["call", "tool_defs", "hook"]


class Confidence(StrEnum):
    """How a count was made, from weakest to strongest."""

    HEURISTIC = "heuristic"
    APPROX = "tokenizer-approx"
    CALIBRATED = "tokenizer-calibrated"
    EXACT = "tokenizer-exact"
    NATIVE = "host-native"


RANK: dict[str, int] = {level: rank for rank, level in enumerate(Confidence)}


def weakest(levels: Iterable[str | None]) -> Confidence | None:
    level = min(filter(None, levels), key=RANK.__getitem__, default=None)
    return Confidence(level) if level else None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@lru_cache(maxsize=4096)
def clean_name(name: str, limit: int = MAX_NAME_BYTES) -> str:
    """Bound a name and make it printable. A name that is cut keeps a checksum, so it stays distinct."""
    name = _UNPRINTABLE.sub("_", name)
    data = name.encode()
    if len(data) <= limit:
        return name
    return f"{data[: limit - 9].decode(errors='ignore')}-{zlib.crc32(data):08x}"


class _Event(Struct, tag_field="kind", omit_defaults=True, gc=False):
    ts: int


class Run(_Event, tag="run"):
    """A member's run: written once without an outcome when it starts, and again when it ends."""

    id: str
    member: str
    outcome: Outcome | None = None
    duration_us: int = 0
    error: str = ""  # the exception's type
    parent: str = ""  # the id of the enclosing run
    pid: int = 0
    machine: str = ""


class RunTotals(_Event, tag="run_totals"):
    """Runs that are known only as a sum, from an import."""

    member: str
    succeeded: int = 0
    failed: int = 0
    duration_us: int = 0


class Call(_Event, tag="call"):
    """A tool call, one tool's definition, or a hook dispatch. A size is None where measuring failed."""

    name: str
    scope: Scope = "call"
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

    @property
    def measured(self) -> bool:
        return None not in (self.input_bytes, self.output_bytes, self.input_tokens, self.output_tokens)


class ModelCall(_Event, tag="model"):
    """One model request, in four disjoint buckets. A `model_turn` is a coding agent's, seen by a hook."""

    provider: str
    model: str
    scope: Literal["call", "model_turn"] = "call"
    member: str = ""
    run: str = ""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = None  # None: no price is known
    confidence: Confidence = Confidence.NATIVE
    partial: bool = False  # the stream was abandoned
    error: str = ""
    duration_us: int | None = None
    project: str = ""
    session: str = ""
    host: str = ""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens + self.output_tokens

    @property
    def unpriced(self) -> bool:
        return self.cost is None and self.total_tokens > 0


class Share(_Event, tag="share"):
    """A tool's part in model calls that are already recorded. Never an addition to their cost."""

    name: str
    member: str = ""
    server: str = ""
    carried_tokens: int = 0
    cost: int | None = None


class Fault(_Event, tag="fault"):
    """Something that agenthood itself swallowed or dropped."""

    place: str
    error: str
    count: int = 1


Event = Run | RunTotals | Call | ModelCall | Share | Fault
