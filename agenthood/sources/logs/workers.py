"""Read many files on several cores. Results come in the files' order, so the index is the same either way."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from agenthood import system
from agenthood.sources.logs.rows import File, Piece, read_new
from agenthood.store.usage_writes import Cursor

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

BYTES_PER_WORKER = 2**23
MAX_WORKERS = 4

Job = tuple[File, Cursor | None]


def read_all(jobs: list[Job]) -> Iterator[tuple[File, Piece]]:
    """What is new in each file, in order."""
    count = min(os.cpu_count() or 1, MAX_WORKERS, len(jobs), sum(map(_unread, jobs)) // BYTES_PER_WORKER)
    if count > 1 and system.CAN_FORK and threading.active_count() == 1:  # a fork copies no other thread
        return _in_parallel(jobs, count)
    return ((file, piece) for file, cursor in jobs for piece in read_new(file, cursor))


def _unread(job: Job) -> int:
    file, cursor = job
    if cursor is None or cursor.stamp.split()[:2] != file.stamp.split()[:2]:  # then it is read from its start
        return file.size
    return abs(file.size - int(cursor.stamp.split()[2]))


def _in_parallel(jobs: list[Job], count: int) -> Iterator[tuple[File, Piece]]:
    import multiprocessing

    import_module("agenthood.measure.catalog")  # once, and not in each worker
    context = multiprocessing.get_context("fork")
    loads, dealt = [0] * count, []
    for job in jobs:
        dealt.append(lightest := loads.index(min(loads)))
        loads[lightest] += _unread(job) + 1
    ours, workers = list["Connection"](), []
    try:
        for number in range(count):
            here, there = context.Pipe()
            ours.append(here)
            share = [job for job, worker in zip(jobs, dealt, strict=True) if worker == number]
            with there:
                (worker := context.Process(target=_work, args=(share, there, ours), daemon=True)).start()
            workers.append(worker)
        for (file, cursor), number in zip(jobs, dealt, strict=True):
            try:
                while piece := ours[number].recv():
                    yield file, piece
            except (EOFError, OSError):  # the worker died; reading a file twice does no harm
                yield from ((file, piece) for piece in read_new(file, cursor))
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _work(jobs: list[Job], pipe: "Connection", inherited: "list[Connection]") -> None:
    for end in inherited:  # so that a send fails once the parent is gone
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ConnectionError):
        for job in jobs:
            for piece in read_new(*job):
                pipe.send(piece)
            pipe.send(None)
