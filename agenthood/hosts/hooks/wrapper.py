"""Run a hook so that its host notices nothing, and count it when the host has gone on.

Three processes share the work. The one that the host started is the hook's parent and ends as the hook
does. A relay copies the streams; it outlives the parent, because a hook may leave a process behind that
still writes to them. A counter is forked from the relay last. Imports stay light.
"""

import gc
import os
import stat
import time
from collections.abc import Callable

from agenthood import system
from agenthood.hosts.hooks.dispatch import Dispatch
from agenthood.hosts.hooks.streams import Stream, is_open, move, release

Record = Callable[[Dispatch], None]

GRACE_SECONDS = 1.0  # how long after the hook's end its streams still count
_MOST_DESCRIPTORS = 256  # `detach` closes no more than these
# A shell runs a script that has no #! line, and words "not found" and its exit code as hosts expect.
_BY_SHELL = ("/bin/sh", "-c", '"$0" "$@"')


def run_unmeasured(command: list[str]) -> None:
    """Become the hook."""
    try:
        system.become(command)
    except (OSError, ValueError):
        system.become([*_BY_SHELL, *command])


def run(command: list[str], record: Record) -> None:
    """Never returns: it ends the process as the hook ended."""
    dispatch = Dispatch()
    try:
        stdio, streams = _connect(dispatch)
        (news, tell), (caught_up, confirm) = os.pipe(), os.pipe()
        kept = [news, confirm, *(fd for each in streams for fd in (each.source, each.sink) if fd is not None)]
        if max(kept) >= _MOST_DESCRIPTORS:
            raise OSError
        is_relay = system.detach(kept)
    except OSError:  # out of processes or descriptors
        return run_unmeasured(command)
    if is_relay:
        _relay(streams, dispatch, news, confirm)
        _hand_over(streams, dispatch, record)
    else:
        for fd in kept:
            if fd > 2:
                os.close(fd)
        system.end_like(_supervise(command, stdio, tell, caught_up))
    return None


def _connect(dispatch: Dispatch) -> tuple[list[int], list[Stream]]:
    """The hook's three descriptors, and the streams that join them to ours."""
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:  # one that was closed must not become a pipe
        os.set_inheritable(null, True)
    os.close(null)
    stdio, streams = [0, 1, 2], []
    if not os.isatty(0):  # a person's typing is left to the hook
        stdio[0], sink = os.pipe()
        system.set_blocking(sink, False)
        streams.append(Stream(0, sink, dispatch.stdin, reads_ahead=True))
    source, stdio[1] = os.pipe()
    streams.append(Stream(source, 1, dispatch.stdout))
    if os.path.sameopenfile(1, 2) and not stat.S_ISCHR(os.fstat(1).st_mode):
        stdio[2] = stdio[1]  # after `2>&1`, only one pipe keeps the order
    else:
        source, stdio[2] = os.pipe()
        streams.append(Stream(source, 2, dispatch.stderr))
    return stdio, streams


def _supervise(command: list[str], stdio: list[int], tell: int, caught_up: int) -> int:
    pid = 0
    early = system.relay_signals(lambda number: system.kill(pid, number) if pid else None)
    started = time.perf_counter_ns()
    try:
        pid = system.spawn(command, stdio)
    except (OSError, ValueError):
        pid = system.spawn([*_BY_SHELL, *command], stdio)
    for number in early[:1]:
        os.kill(pid, number)
    _tell(tell, pid)
    for fd in {0, 1, 2, *stdio}:
        release(fd)
    returncode = system.wait(pid)
    pid = 0
    _tell(tell, returncode, (time.perf_counter_ns() - started) // 1000)
    os.read(caught_up, 1)
    return returncode


def _tell(fd: int, *numbers: int) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(fd, b"".join(b"%d " % number for number in numbers))
    except OSError:  # the relay was killed; the hook's exit code still counts
        pass


def _relay(streams: list[Stream], dispatch: Dispatch, news: int, confirm: int) -> None:
    """Copy until the hook has ended and all that it wrote has been passed on."""
    started, told = time.perf_counter_ns(), list[int]()
    while len(told) < 3:
        if not move(streams, watched=news):
            continue
        if words := os.read(news, 256).split():
            told += map(int, words)
        else:  # the host killed the parent outright, and meant the hook
            for pid in told:
                system.kill(pid)
            told = [0, system.KILLED, (time.perf_counter_ns() - started) // 1000]
    _, dispatch.returncode, dispatch.duration_us = told
    for stream in streams:
        if stream.sink in (1, 2):
            stream.drain()
    os.close(confirm)
    os.read(news, 1)  # until the parent has ended, so that counting does not take its processor


def _hand_over(streams: list[Stream], dispatch: Dispatch, record: Record) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while is_open(streams) and (left := deadline - time.monotonic()) > 0:
        move(streams, left)
    if not is_open(streams) or system.detach():
        record(dispatch)
        gc.freeze()  # or the interpreter's exit would search every module for garbage
        raise SystemExit
    for stream in streams:
        stream.stop_reading_ahead()
    while is_open(streams) and any(stream.sink in (1, 2) or stream.pending for stream in streams):
        move(streams)
    os._exit(0)
