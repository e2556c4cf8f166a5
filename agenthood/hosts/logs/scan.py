"""The one scanning engine: find what is new in each log, and add it to the index."""

import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from agenthood.hosts.logs import find_logs, pricing
from agenthood.hosts.logs.readers import Database, Lines, Log, Reader
from agenthood.hosts.logs.records import digest
from agenthood.hosts.logs.writer import Writer
from agenthood.ledger.usage_index import Cursor, Index

COMMIT_SECONDS = 2.0
_PROBE_BYTES = 4096

Advance = Callable[[int], object]
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # from a title and a number of bytes


class File(NamedTuple):
    platform: str
    log: Log
    id: int
    status: os.stat_result
    stamp: str


@dataclass
class Survey:
    """The logs that are there now."""

    files: list[File] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # each path, with why


def survey(platforms: Iterable[str], *, tools: bool = False, since: int = 0) -> Survey:
    """Oldest first, so that an original is read before its copies."""
    found = Survey()
    for platform in platforms:
        for log in dict.fromkeys(find_logs(platform, tools=tools)):
            try:
                status = os.stat(log.path)
                if stat.S_ISDIR(status.st_mode):
                    os.listdir(log.path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                found.unreadable.append((log.path, str(error.strerror)))
                continue
            if stat.S_ISREG(status.st_mode) and status.st_mtime * 1000 >= since:
                name = digest(f"{platform} {tools} {log.path}")
                found.files.append(File(platform, log, name, status, _stamp(log, status)))
    found.files.sort(key=lambda file: (file.status.st_mtime_ns, file.log.path))
    return found


@contextmanager
def no_progress(title: str, size: int) -> Iterator[Advance]:
    yield lambda _: None


def scan(
    index: Index, found: Survey, progress: Progress = no_progress, title: str = "", *, wait: bool = True
) -> None:
    """Bring the index up to date. With nothing new, this takes no lock and writes nothing."""
    if not _changed(found, index.cursors()) and index.fact("price list") == pricing.price_list():
        return
    with index.alone(wait):
        if index.fact("price list") != pricing.price_list():
            pricing.reprice(index)
        cursors = index.cursors()  # another scan may have moved them
        changed = _changed(found, cursors)
        writer, committed = Writer(index), time.monotonic()
        with progress(title, sum(file.status.st_size for file in changed)) as advance:
            for file in changed:
                try:
                    _read(file, cursors.get(file.id), writer, advance)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    found.unreadable.append((file.log.path, str(error.strerror)))
                if time.monotonic() - committed > COMMIT_SECONDS:
                    writer.commit()
                    committed = time.monotonic()
            writer.commit()


def _changed(found: Survey, cursors: dict[int, Cursor]) -> list[File]:
    return [file for file in found.files if file.id not in cursors or cursors[file.id].stamp != file.stamp]


def _read(file: File, stored: Cursor | None, writer: Writer, advance: Advance) -> None:
    path = file.log.path
    if stored and (reader := _resumed(file, stored)):
        cursor = stored
    else:
        reader, cursor = file.log.reader(), Cursor(file.id, reading=stored.reading + 1 if stored else 0)
    writer.begin(file.platform, cursor, again=cursor.reading > 0 and cursor is not stored)
    done = 0
    for batch in reader.read(path):
        writer.add(batch)
        advance(reader.offset - done)
        done = reader.offset
    advance(file.status.st_size - done)
    found, refused = writer.counts()
    reader.bad += refused
    probe, state = _probe(path, reader.offset), msgspec.json.encode(reader)
    writer.finish(Cursor(file.id, file.stamp, probe, cursor.reading, found, reader.bad, state))


def _resumed(file: File, cursor: Cursor) -> Reader | None:
    """The reader as it was left, unless the file has been replaced, cut short or rewritten."""
    kind, size = file.log.reader, file.status.st_size
    version, inode, earlier_size, *_ = cursor.stamp.split()
    if [version, inode] != file.stamp.split()[:2]:
        return None
    reader = msgspec.json.decode(cursor.state, type=kind)
    if issubclass(kind, Lines) and size > int(earlier_size):
        return reader if _probe(file.log.path, reader.offset) == cursor.probe else None
    return reader if issubclass(kind, Database) else None


def _stamp(log: Log, status: os.stat_result) -> str:
    stamp = f"{log.reader.VERSION} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
    if issubclass(log.reader, Database):
        with suppress(OSError):
            recent = os.stat(f"{log.path}-wal")
            stamp += f" {recent.st_size} {recent.st_mtime_ns}"
    return stamp


def _probe(path: str, offset: int) -> int:
    """A checksum of the first and the last bytes before `offset`."""
    if not (size := min(offset, _PROBE_BYTES)):
        return 0
    with open(path, "rb", buffering=0) as stream:
        head = stream.read(size)
        stream.seek(offset - size)
        return zlib.crc32(head + stream.read(size))
