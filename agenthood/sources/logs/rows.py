"""Read what is new in one file, as rows for the index. Any process can do this."""

import os
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from agenthood.guard import swallow
from agenthood.model import RANK
from agenthood.sources.logs.pricing import cost_of
from agenthood.sources.logs.readers import Database, Lines, Log, Reader
from agenthood.sources.logs.records import Step, Turn, as_name, digest
from agenthood.store.usage_writes import Batch, Cursor

_BATCH_ROWS, _BATCH_BYTES, _PROBE_BYTES = 2000, 2**23, 4096
_EARLIEST, _LATEST = 946_684_800_000, 7_258_118_400_000  # the years 2000 and 2200
_MOST_TOKENS = 10**11  # past any session's sum, and far enough from overflowing sums of cost


class File(NamedTuple):
    platform: str
    log: Log
    id: int
    size: int
    stamp: str


class Piece(NamedTuple):
    batch: Batch
    size: int  # bytes of the file that it stands for
    problem: str = ""  # why the rest could not be read


def stamp_of(log: Log, status: os.stat_result) -> str:
    stamp = f"{log.reader.VERSION} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
    if issubclass(log.reader, Database) and os.path.exists(f"{log.path}-wal"):
        recent = os.stat(f"{log.path}-wal")
        stamp += f" {recent.st_size} {recent.st_mtime_ns}"
    return stamp


def read_new(file: File, stored: Cursor | None) -> Iterator[Piece]:
    """The last batch has the cursor, unless the file could not be read to its end."""
    try:
        yield from _read(file, stored)
    except FileNotFoundError:  # deleted since it was listed
        yield Piece(Batch(), 0)
    except OSError as error:
        yield Piece(Batch(), 0, str(error.strerror))
    except Exception as error:  # one odd file must not keep the others from being read
        swallow("logs", error)
        yield Piece(Batch(), 0, f"agenthood failed on it ({type(error).__name__})")


def _read(file: File, stored: Cursor | None) -> Iterator[Piece]:
    batch, done, turns = Batch(), 0, dict[int, Turn]()
    if stored and (reader := _resumed(file, stored)):
        reading, count = stored.reading, stored.found
    else:
        reader, reading, count = file.log.reader(), stored.reading + 1 if stored else 0, 0
        batch.begun_again = file.id if stored else None
    for everything in reader.read(file.log.path):
        for found in everything:
            if isinstance(found, Step):
                batch.steps.append((file.id, count, *_counted(found)))
            elif not (tokens := sum(found.usage[:4])):
                continue
            elif tokens > _MOST_TOKENS or not _EARLIEST <= found.ts < _LATEST:
                reader.bad += 1
                continue
            elif (kept := turns.get(found.key)) is None or found.rank > kept.rank:
                turns[found.key] = found
            count += 1
        if len(turns) + len(batch.steps) > _BATCH_ROWS or reader.offset - done > _BATCH_BYTES:
            yield Piece(_with_turns(batch, turns, file, reading), reader.offset - done)
            batch, done, turns = Batch(), reader.offset, {}
    probe, state = _probe(file.log.path, reader.offset), msgspec.json.encode(reader)
    batch.cursors.append(Cursor(file.id, file.stamp, probe, reading, count, reader.bad, state))
    yield Piece(_with_turns(batch, turns, file, reading), file.size - done)


def _resumed(file: File, cursor: Cursor) -> Reader | None:
    """The reader as it was left, unless the file has been replaced, cut short or rewritten."""
    kind = file.log.reader
    version, inode, earlier_size, *_ = cursor.stamp.split()
    if [version, inode] != file.stamp.split()[:2]:
        return None
    reader = msgspec.json.decode(cursor.state, type=kind)
    if issubclass(kind, Lines) and file.size > int(earlier_size):
        return reader if _probe(file.log.path, reader.offset) == cursor.probe else None
    return reader if issubclass(kind, Database) else None


def _probe(path: str, offset: int) -> int:
    """A checksum of the first and the last bytes before `offset`."""
    if not (size := min(offset, _PROBE_BYTES)):
        return 0
    with open(path, "rb", buffering=0) as stream:
        head = stream.read(size)
        stream.seek(offset - size)
        return zlib.crc32(head + stream.read(size))


def _with_turns(batch: Batch, turns: dict[int, Turn], file: File, reading: int) -> Batch:
    platform, origin, latest, label = file.platform, file.id, None, 0
    for key, turn in turns.items():
        fresh, read, write, output, hour, _, extras, tier = usage = turn.usage
        names = platform, turn.project, turn.session, turn.subagent, turn.provider, turn.model, tier
        if names != latest:
            label, batch.labels[label] = _label(latest := names)
        cost = cost_of(turn.provider, turn.model, usage, turn.ts, turn.summed)
        batch.turns.append((
            key, label, turn.ts, fresh, read, write, output, hour, extras[0][1] if extras else 0,
            turn.summed, turn.partial, cost, turn.rank, origin, reading,
        ))  # fmt: skip
        for mark in turn.marks:
            batch.marks.setdefault(mark, key)
        for mark in turn.yields:
            batch.conditions.append((mark, key, 0))
        for mark in turn.needs:
            batch.conditions.append((mark, key, 1))
    return batch


@lru_cache(maxsize=256)
def _label(names: tuple[Any, ...]) -> tuple[int, tuple[str, ...]]:
    clean = (*map(as_name, names[:-1]), dict(names[-1]).get("speed", ""))
    return digest("\0".join(clean)), clean


def _counted(step: Step) -> tuple[object, ...]:
    from agenthood.measure.payloads import measure  # only the tool view needs the tokenizer

    sizes = [None if part is None else measure(part, step.model) for part in (step.sent, step.received)]
    weakest = min((RANK[size.confidence] for size in sizes if size), default=None)
    thread, names = digest(step.thread) if step.thread else 0, map(as_name, (step.server, step.tool))
    tokens = (size.tokens if size else 0 for size in sizes)
    return thread, int(step.kind), step.ref, *names, *tokens, int(step.error), weakest
