"""Run a hook so that its host notices nothing, and count it after the host has gone on.

The process that the host started forks a worker, and only waits to end as the hook did. The worker runs the
hook, copies its streams and counts them. It leaves the host's process group, so it records a hook that the
host kills. Where there is no fork, one process does it all and the host waits for the counting.
"""

import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from agenthood import system
from agenthood.subprocesses import CHUNK, Child, Pump, Signals, become, end_like, release

MAX_KEPT_BYTES = 32 * 2**20  # of each stream; the rest is passed on, and estimated from its size
GRACE_SECONDS = 1.0  # how long after the hook's end its streams still count
_MOST_DESCRIPTORS = 256
# A shell runs a script that has no #! line, and reports a missing command as hosts expect.
_BY_SHELL = ("/bin/sh", "-c", '"$0" "$@"')


class Capture:
    """The start of a stream, and its whole size."""

    def __init__(self) -> None:
        self.kept, self.size = bytearray(), 0

    def add(self, data: bytes) -> None:
        """Note more of the stream."""
        self.kept += data[: MAX_KEPT_BYTES - len(self.kept)]
        self.size += len(data)


class Dispatch:
    """One run of a hook: its streams, its time and its end. It lives in memory only."""

    def __init__(self) -> None:
        self.ts = time.time_ns() // 1_000_000
        self.stdin, self.stdout, self.stderr = Capture(), Capture(), Capture()
        self.returncode = 0  # negative: the signal that ended it
        self.duration_us = 0


def run_unmeasured(command: list[str]) -> int:
    """Become the hook, or on Windows run it and give its exit code."""
    if not system.CAN_FORK:
        return Child(command, Signals()).finish()
    with suppress(OSError, ValueError):
        become(command)
    return become([*_BY_SHELL, *command])


def run(command: list[str], record: Callable[[Dispatch], None]) -> int:
    """Run the hook, hand its dispatch to `record`, and give its exit code."""
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:  # or a pipe would take a closed stream's place
        os.set_inheritable(null, True)
    try:
        stand_in = _StandIn() if system.CAN_FORK else None
    except OSError:  # out of processes or descriptors
        return run_unmeasured(command)

    dispatch, signals, started = Dispatch(), Signals(), time.perf_counter_ns()
    hook, payload, replies = _start(command, signals, dispatch, stand_in)
    dispatch.returncode = hook.finish()
    dispatch.duration_us = (time.perf_counter_ns() - started) // 1000
    for pump in replies:
        pump.catch_up(signals, patience=0.05)
    if stand_in:
        stand_in.end(dispatch.returncode)

    deadline = time.monotonic() + GRACE_SECONDS
    for pump in (*payload, *replies):
        pump.join(max(deadline - time.monotonic(), 0))
    busy = [pump for pump in replies if pump.is_alive()] + [pump for pump in payload if pump.writing]
    if stand_in and busy:
        _keep_copying(busy)
    record(dispatch)
    return dispatch.returncode


class _StandIn:
    """The process that the host started. Making one forks, and only the worker gets the object."""

    def __init__(self) -> None:
        (told, self._tell), (self._gone, _alive) = os.pipe(), os.pipe()
        if worker := system.fork():
            Signals().relay(worker)
            release(0, 1, 2, self._tell)
            code = os.read(told, 32)  # empty if the worker died first
            end_like(int(code) if code else os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
        release(told, _alive)

    def leave(self, hook: Child) -> None:
        """Leave the host's process group and its extra descriptors to the hook."""
        system.start_session()
        for fd in range(3, _MOST_DESCRIPTORS):
            with suppress(OSError):
                if os.get_inheritable(fd):  # Python's own are not
                    os.close(fd)
        threading.Thread(target=self._kill_when_gone, args=[hook], daemon=True).start()

    def end(self, returncode: int) -> None:
        """Have it end as the hook did."""
        with suppress(BrokenPipeError):  # it was killed
            os.write(self._tell, b"%d" % returncode)

    def _kill_when_gone(self, hook: Child) -> None:
        """A host that kills the stand-in means to kill the hook."""
        os.read(self._gone, 1)
        hook.kill()


def _start(
    command: list[str], signals: Signals, dispatch: Dispatch, stand_in: _StandIn | None
) -> tuple[Child, list[Pump], list[Pump]]:
    """The running hook, and the pumps of its input and of its output."""
    typed = os.isatty(0)  # a person's typing is left to the hook
    joined = system.CAN_FORK and os.path.sameopenfile(1, 2) and not stat.S_ISCHR(os.fstat(1).st_mode)
    (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
    system.widen_pipe(to_stdin, CHUNK)  # so that a payload is measured even if it is read late
    # After `2>&1`, only one pipe keeps the order of what is written.
    streams = {"stdin": None if typed else stdin, "stdout": stdout, "stderr": stdout if joined else stderr}
    try:
        hook = Child(command, signals, own_group=False, **streams)
    except (OSError, ValueError):
        if not stand_in:
            raise
        hook = Child([*_BY_SHELL, *command], signals, own_group=False, **streams)
    release(stdin, stdout, stderr)
    if stand_in:
        stand_in.leave(hook)
    payload = [] if typed else [Pump(0, to_stdin, dispatch.stdin.add, read_all=True)]
    return (
        hook,
        payload,
        [Pump(from_stdout, 1, dispatch.stdout.add), Pump(from_stderr, 2, dispatch.stderr.add)],
    )


def _keep_copying(pumps: list[Pump]) -> None:
    """Serve a process that the hook left behind, for as long as it lives.

    Only a fork returns, to do the counting. That takes memory which should not be held for so long.
    """
    if system.fork():
        for pump in pumps:
            pump.join()
        os._exit(0)
    release(0, 1, 2)
    os.closerange(3, _MOST_DESCRIPTORS)
