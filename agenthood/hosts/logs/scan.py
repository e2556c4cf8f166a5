"""The one scanning engine: find the logs that have changed, and add what is new in them to the index."""

import gc
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from agenthood.hosts.logs import find_logs, pricing
from agenthood.hosts.logs.readers import Log
from agenthood.hosts.logs.records import digest
from agenthood.hosts.logs.rows import File, stamp_of
from agenthood.hosts.logs.workers import Job, read_all
from agenthood.store.log_index import writes as usage_writes
from agenthood.store.log_index.index import Index

COMMIT_SECONDS = 5.0
_ADD_UP_SECONDS = 0.1  # so that sums are made while workers read on, and not all at the end

Advance = Callable[[int], object]
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # from a title and a number of bytes


@dataclass
class Survey:
    """The logs that are there now."""

    files: list[File] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # each path, with why

    def add(self, platform: str, logs: Iterable[Log], *, tools: bool = False, since: int = 0) -> None:
        """Add those of a host's logs that exist, and have changed since some time."""
        for log in dict.fromkeys(logs):
            try:
                status = os.stat(log.path)
                if stat.S_ISDIR(status.st_mode):
                    os.listdir(log.path)
                elif stat.S_ISREG(status.st_mode):
                    stamp, changed = stamp_of(log, status)
                    if changed >= since * 10**6:
                        name = file_id(platform, log.path, tools)
                        self.files.append(
                            File(platform, log, name, status.st_size, stamp, status.st_mtime_ns)
                        )
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.unreadable.append((log.path, str(error.strerror)))


def file_id(platform: str, path: str, tools: bool = False) -> int:
    """What the index knows a log by. Its conversations are read apart from its requests."""
    return digest(f"{platform} {tools} {path}")


def survey(platforms: Iterable[str], *, tools: bool = False, since: int = 0) -> Survey:
    """Oldest first, so that an original is read before its copies."""
    found = Survey()
    for platform in platforms:
        try:
            found.add(platform, find_logs(platform, tools=tools), tools=tools, since=since)
        except OSError as error:
            found.unreadable.append((error.filename, str(error.strerror)))
    found.files.sort(key=lambda file: (file.modified, file.log.path))
    return found


@contextmanager
def no_progress(title: str, size: int) -> Iterator[Advance]:
    """Show nothing."""
    yield lambda _: None


def scan(
    index: Index, found: Survey, progress: Progress = no_progress, title: str = "", *, wait: bool = True
) -> None:
    """Bring the index up to date. With nothing new, this takes no lock and writes nothing."""
    if not _changed(index, found) and pricing.is_current(index):
        return
    with index.alone(wait):
        if pricing.is_current(index):
            pricing.recall(index)
        else:
            pricing.reprice(index)
        jobs = _changed(index, found)  # another scan may have done some
        committed = added_up = time.monotonic()
        with progress(title, sum(file.size for file, _ in jobs)) as advance, no_collections():
            for file, piece in read_all(jobs):
                usage_writes.add(index, piece.batch)
                advance(piece.size)
                if piece.problem:
                    found.unreadable.append((file.log.path, piece.problem))
                if piece.batch.cursor and time.monotonic() - committed > COMMIT_SECONDS:
                    usage_writes.commit(index)
                    committed = time.monotonic()
                elif piece.batch.cursor and time.monotonic() - added_up > _ADD_UP_SECONDS:
                    usage_writes.add_up(index)
                    added_up = time.monotonic()
            pricing.remember(index)
            usage_writes.commit(index)


@contextmanager
def no_collections() -> Iterator[None]:
    """A scan or a replay makes millions of small objects and next to no cycles."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _changed(index: Index, found: Survey) -> list[Job]:
    cursors = usage_writes.cursors(index, (file.id for file in found.files))
    jobs = ((file, cursors.get(file.id)) for file in found.files)
    return [(file, cursor) for file, cursor in jobs if cursor is None or cursor.stamp != file.stamp]
