"""Work on several cores. Results come in the jobs' order, so they are the same either way."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from agenthood import system
from agenthood.hosts.logs import pricing
from agenthood.hosts.logs.rows import File, Piece, read_new
from agenthood.store.log_index.writes import Cursor

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

BYTES_PER_WORKER = 2**23
MAX_WORKERS = 4
_PIPE_BYTES = 2**20  # how far a worker can run ahead of the one whose results come first

Job = tuple[File, Cursor | None]
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def read_all(jobs: list[Job]) -> Iterator[tuple[File, Piece]]:
    """What is new in each file, in order."""
    sizes = [_unread(job) / BYTES_PER_WORKER for job in jobs]
    if _workers_for(sizes) > 1:
        pricing.load_list()  # once, and not in each worker
    # If a worker dies its file is read again, which does no harm.
    return ((file, piece) for (file, _), piece in on_all_cores(lambda job: read_new(*job), jobs, sizes))


def on_all_cores(
    work: Callable[[_Job], Iterable[_Result]], jobs: list[_Job], sizes: list[float]
) -> Iterator[tuple[_Job, _Result]]:
    """Each job's results, in order. A size of 1 is as much work as is worth starting a process for.

    If a worker dies, its job is begun again here, so a job's first results may come twice.
    """
    if (count := _workers_for(sizes)) > 1:
        return _in_parallel(work, jobs, sizes, count)
    return ((job, result) for job in jobs for result in work(job))


def _workers_for(sizes: list[float]) -> int:
    if not system.CAN_FORK or threading.active_count() > 1:  # a fork copies no other thread
        return 1
    return min(os.cpu_count() or 1, MAX_WORKERS, len(sizes), int(sum(sizes)))


def _unread(job: Job) -> int:
    file, cursor = job
    if cursor is None or cursor.stamp.split()[:2] != file.stamp.split()[:2]:  # then it is read from its start
        return file.size
    return abs(file.size - int(cursor.stamp.split()[2]))


def _in_parallel(
    work: Callable[[_Job], Iterable[_Result]], jobs: list[_Job], sizes: list[float], count: int
) -> Iterator[tuple[_Job, _Result]]:
    import multiprocessing  # slow to load, and most scans are small

    context: Any = multiprocessing.get_context("fork")
    loads, dealt = [0.0] * count, []
    for size in sizes:
        dealt.append(lightest := loads.index(min(loads)))
        loads[lightest] += size + 1e-9
    ours, workers = list["Connection"](), []
    try:
        for number in range(count):
            here, there = context.Pipe(duplex=False)
            system.widen_pipe(here.fileno(), _PIPE_BYTES)
            ours.append(here)
            share = [job for job, worker in zip(jobs, dealt, strict=True) if worker == number]
            with there:
                worker = context.Process(target=_work, args=(work, share, there, ours), daemon=True)
                worker.start()
            workers.append(worker)
        for job, number in zip(jobs, dealt, strict=True):
            try:
                while (result := ours[number].recv()) is not None:
                    yield job, result
            except (EOFError, OSError):  # the worker died
                yield from ((job, result) for result in work(job))
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _work(
    work: Callable[[_Job], Iterable[object]],
    jobs: list[_Job],
    pipe: "Connection",
    inherited: "list[Connection]",
) -> None:
    for end in inherited:  # so that a send fails once the parent is gone
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ConnectionError):
        for job in jobs:
            for result in work(job):
                pipe.send(result)
            pipe.send(None)
