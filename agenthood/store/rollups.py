"""Calls summed per hour, day and 32 days, so that a report's cost does not follow the number of calls."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from agenthood.model import RANK, Call, Confidence
from agenthood_exporters.counters import significant

HOUR = 3_600_000
PERIODS = (HOUR, 24 * HOUR, 32 * 24 * HOUR)
DIMENSIONS: dict[str, Callable[[Call], str]] = {
    "tool": attrgetter("name"),
    "session": attrgetter("session"),
    "project": attrgetter("project"),
    "member": attrgetter("member"),
    "consumer": lambda call: f"{call.consumer}\t{call.consumer_source}",  # names hold no tabs
}
_END_OF_TIME = 2**62
_LEVELS = list(Confidence)
_kind = attrgetter("scope", "server", "host", "install_scope", "launch")
_identity = attrgetter("name", "session", "project", "member", "consumer", "consumer_source")
_KEY = "scope, server, host, install_scope, launch, name"
_MERGE = f"""ON CONFLICT (dimension, period, start, {_KEY})
    DO UPDATE SET summary = merged(summary, excluded.summary)"""


class Key(NamedTuple):
    """What reports filter on, and the dimension's value as `name`."""

    scope: str
    server: str
    host: str
    install_scope: str
    launch: str
    name: str


class Summary(msgspec.Struct, array_like=True):
    calls: int = 0
    errors: int = 0
    measured: int = 0
    input_bytes: int = 0
    output_bytes: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    rank: int = len(RANK)  # of the weakest confidence
    durations: dict[int, int] = {}  # calls by duration, in microseconds to two significant digits

    def count(self, call: Call) -> None:
        self.calls += 1
        self.errors += call.outcome == "failed"
        self.measured += call.measured
        self.input_bytes += call.input_bytes or 0
        self.output_bytes += call.output_bytes or 0
        self.input_tokens += call.input_tokens or 0
        self.output_tokens += call.output_tokens or 0
        self.rank = min(self.rank, RANK[call.confidence])
        if call.duration_us is not None:
            duration = significant(call.duration_us, 2)
            self.durations[duration] = self.durations.get(duration, 0) + 1

    def add(self, other: "Summary") -> None:
        self.calls += other.calls
        self.errors += other.errors
        self.measured += other.measured
        self.input_bytes += other.input_bytes
        self.output_bytes += other.output_bytes
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.rank = min(self.rank, other.rank)
        durations = self.durations
        for duration, calls in other.durations.items():
            durations[duration] = durations.get(duration, 0) + calls

    @property
    def confidence(self) -> Confidence | None:
        return _LEVELS[self.rank] if self.rank < len(_LEVELS) else None

    def percentile_ms(self, percent: int) -> float | None:
        """By nearest rank."""
        left = -(-sum(self.durations.values()) * percent // 100)
        for duration in sorted(self.durations):
            left -= self.durations[duration]
            if left <= 0:
                return duration / 1000
        return None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Summary).decode


def add(db: Connection, calls: Iterable[Call], periods: tuple[int, ...] = PERIODS) -> None:
    alike: dict[object, tuple[Call, Summary]] = {}
    for call in calls:
        identity = (call.ts // HOUR, _kind(call), _identity(call))
        (alike.get(identity) or alike.setdefault(identity, (call, Summary())))[1].count(call)

    rows: defaultdict[tuple[object, ...], Summary] = defaultdict(Summary)
    for call, summary in alike.values():
        for dimension, name_of in DIMENSIONS.items():
            key = (*_kind(call), name_of(call))
            for period in periods:
                rows[dimension, period, call.ts // period * period, *key].add(summary)

    db.create_function("merged", 2, _merged, deterministic=True)
    db.executemany(
        f"INSERT INTO rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) {_MERGE}",
        [(*key, _encode(summary)) for key, summary in rows.items()],
    )


def summarize(db: Connection, dimension: str, since: int = 0) -> dict[Key, Summary]:
    """Every call from `since` on: single calls up to the next full hour, then ever longer periods."""
    (earlier,) = db.execute("SELECT max(ts) FROM calls WHERE ts < ?", [since]).fetchone()
    if (earlier or 0) < since // HOUR * HOUR:  # the hour holds nothing to leave out, so its sum will do
        since = since // HOUR * HOUR
    starts = [-(-since // period) * period for period in PERIODS]
    summaries: defaultdict[tuple[str, ...], Summary] = defaultdict(Summary)
    for call in read_calls(db, since, starts[0]):
        summaries[*_kind(call), DIMENSIONS[dimension](call)].count(call)
    query = (
        f"SELECT {_KEY}, summary FROM rollups WHERE dimension = ? AND period = ? AND start >= ? AND start < ?"
    )
    for period, start, end in zip(PERIODS, starts, [*starts[1:], _END_OF_TIME], strict=True):
        for row in db.execute(query, [dimension, period, start, end]):
            if (key := row[:-1]) in summaries:
                summaries[key].add(_decode(row[-1]))
            else:
                summaries[key] = _decode(row[-1])
    return {Key(*key): summary for key, summary in summaries.items()}


def series(db: Connection, dimension: str, period: int, since: int = 0) -> Iterator[tuple[int, Key, Summary]]:
    """One of `PERIODS` at a time, each with its start."""
    query = f"SELECT start, {_KEY}, summary FROM rollups WHERE dimension = ? AND period = ? AND start >= ?"
    for start, *key, summary in db.execute(query, [dimension, period, since // period * period]):
        yield start, Key(*key), _decode(summary)


def servers(db: Connection) -> set[str]:
    query = "SELECT DISTINCT server FROM rollups WHERE dimension = 'tool' AND period = ?"
    return {server for (server,) in db.execute(query, [PERIODS[-1]])}


def defined_tools(db: Connection) -> set[tuple[str, str]]:
    """Every (server, tool) whose definition was ever seen."""
    query = "SELECT server, name FROM rollups WHERE dimension = 'tool' AND period = ? AND scope = 'tool_defs'"
    return set(db.execute(query, [PERIODS[-1]]))


def read_calls(db: Connection, since: int = 0, until: int = _END_OF_TIME) -> Iterator[Call]:
    for row in db.execute("SELECT * FROM calls WHERE ts >= ? AND ts < ? ORDER BY ts", [since, until]):
        yield Call(*row)


def drop_before(db: Connection, cutoff: int) -> None:
    """A period that holds the cutoff is summed again: the hour from its calls, others from the one below."""
    db.execute("DELETE FROM rollups WHERE start < ?", [cutoff])
    add(db, read_calls(db, cutoff, -(-cutoff // HOUR) * HOUR), (HOUR,))
    query = f"""INSERT INTO rollups SELECT dimension, ?, ?, {_KEY}, summary FROM rollups
        WHERE dimension = ? AND period = ? AND start >= ? AND start < ? {_MERGE}"""
    for shorter, period in pairwise(PERIODS):
        start, end = cutoff // period * period, -(-cutoff // period) * period
        db.executemany(query, [(period, start, dimension, shorter, start, end) for dimension in DIMENSIONS])


def _merged(first: bytes, second: bytes) -> bytes:
    summary = _decode(first)
    summary.add(_decode(second))
    return _encode(summary)
