"""The proxy's side of measuring: a copy of the bytes goes down a pipe, and the proxy goes on.

Parsing and counting hold the interpreter's lock for longer than a call may be held up, so they have a
process of their own, the listener. What is in the pipe is counted even if the host kills the proxy.
"""

import os
import struct
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from time import perf_counter_ns
from typing import NamedTuple

from agenthood import home, system

# A frame is a kind, a stream, a time and a length, then that many bytes. On stdio there is one stream.
HEADER = struct.Struct("<BQQI")
OPEN, REQUEST, SENT, RESPONSE, REPLY, END, GAP = range(7)
CLIENT_LEFT, SERVER_LEFT = b"client", b"server"  # the data of END
MAX_UNSENT = 256 * 2**20  # bytes kept for a listener that does not read; past this, calls go unmeasured
FINISH_SECONDS = 10.0


class Options(NamedTuple):
    """What `serve` was told about the server."""

    name: str
    host_app: str = ""
    install_scope: str = ""
    home: str = ""


class Feed:
    """The writing end of the listener's pipe. It never blocks and never raises."""

    def __init__(self, options: Options, launch: str, server_pid: int = 0, measuring: bool = True) -> None:
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = 0
        self._home = os.path.expanduser(options.home)
        self._gap = self._closing = False
        self._writer = threading.Thread(target=self._catch_up, daemon=True)
        self._listener: subprocess.Popen[bytes] | None = None
        self._open = measuring and not home.opt_out_variable()
        if self._open or server_pid:  # the listener also ends a server whose proxy was killed
            try:
                self._start(options, launch, server_pid)
            except OSError as error:
                self._fail(f"could not start ({type(error).__name__})")

    def send(self, kind: int, stream: int, data: bytes | memoryview = b"") -> None:
        """A request must come here before it is forwarded."""
        if not self._open or (not data and kind in (REQUEST, REPLY)):
            return
        with self._lock:
            now = perf_counter_ns()
            if self._unsent_bytes > (MAX_UNSENT // 2 if self._gap else MAX_UNSENT):
                if not self._gap:
                    self._gap = True
                    self._keep(memoryview(HEADER.pack(GAP, 0, now, 0)))
                return
            self._gap = False
            frame, written = HEADER.pack(kind, stream, now, len(data)) + data, 0
            if not self._unsent and not self._blocks:
                try:  # noqa: SIM105 (this is the hot path)
                    written = os.write(self._pipe, frame)
                except OSError:  # the pipe is full, or else the thread that takes over finds out why
                    pass
            if written < len(frame):
                self._keep(memoryview(frame)[written:])

    def close(self) -> None:
        """Wait for the counts, so that a report just after the proxy's end has them."""
        self._closing = True
        self._wake.set()
        if self._listener:
            self._writer.join(FINISH_SECONDS)
            with suppress(subprocess.TimeoutExpired):  # it then finishes by itself
                self._listener.wait(FINISH_SECONDS)
            # Once the writer has ended, all that `_unsent` can hold is what came after the server's end.
            if self._listener.returncode or (self._writer.is_alive() and self._unsent):
                self._fail("has stopped")

    def _start(self, options: Options, launch: str, server_pid: int) -> None:
        source, self._pipe = os.pipe()
        system.widen_pipe(self._pipe, 2**20)
        self._blocks = system.set_blocking(self._pipe, False)
        isolation = "-EP" if sys.flags.ignore_environment else "-P"  # the server's modules are not ours
        arguments = [
            str(server_pid),
            options.name,
            options.host_app,
            options.install_scope,
            launch,
            options.home,
        ]
        try:
            self._listener = subprocess.Popen(
                [sys.executable, isolation, "-m", f"{__package__}.listener", *arguments],
                stdin=source,
                stdout=subprocess.DEVNULL,
                process_group=system.OWN_GROUP,
            )
        finally:
            os.close(source)
        self._writer.start()

    def _keep(self, frame: memoryview) -> None:
        self._unsent.append(frame)
        self._unsent_bytes += len(frame)
        self._wake.set()

    def _catch_up(self) -> None:
        try:
            while self._unsent or not self._closing:
                if self._unsent:
                    self._write_oldest()
                else:
                    self._wake.wait()
                    self._wake.clear()
        except OSError:
            self._fail("has stopped")
        with self._lock:
            self._unsent.clear()
            self._blocks = True  # so that no late `send` writes to a descriptor that is closed
            os.close(self._pipe)

    def _write_oldest(self) -> None:
        system.ready([], [self._pipe])
        with suppress(BlockingIOError):
            written = os.write(self._pipe, self._unsent[0])
            with self._lock:
                self._unsent_bytes -= written
                if rest := self._unsent.popleft()[written:]:
                    self._unsent.appendleft(rest)

    def _fail(self, what: str) -> None:
        if self._open:
            self._open = False
            say(f"measuring {what}; calls are forwarded and not counted until this server is restarted")
            with suppress(Exception):  # so that `doctor` and the coverage gate know
                from agenthood.records import fault
                from agenthood.store.ledger.journal import Writer

                Writer(self._home or home.find_home()).append([fault("mcp", "ListenerLost")])


def say(message: str) -> None:
    """Write a line to stderr, which hosts keep in their logs."""
    with suppress(OSError):
        os.write(2, f"agenthood: {message}\n".encode(errors="replace"))
