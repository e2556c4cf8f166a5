"""Send a copy of a proxy's traffic down a pipe to the listener, the process that counts it.

Parsing and counting hold the interpreter's lock for longer than a call may be held up, which is why they
have a process of their own. What is in the pipe is counted even if the host kills the proxy.
"""

import os
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from time import perf_counter_ns
from typing import NamedTuple

from agenthood import home, system
from agenthood.subprocesses import OWN_GROUP, write_all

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
    """The writing end of the listener's pipe. It never blocks and never raises.

    A frame is written at once if the pipe has room. Otherwise it waits its turn in a queue for a thread.
    """

    def __init__(self, options: Options, launch: str, server_pid: int = 0, measuring: bool = True) -> None:
        self._lock = threading.Lock()
        self._unsent: SimpleQueue[bytes] = SimpleQueue()  # an empty item ends the thread
        self._unsent_bytes = 0
        self._home = os.path.expanduser(options.home)
        self._dropping = self._closed = False
        self._writer = threading.Thread(target=self._write_unsent, daemon=True)
        self._listener: subprocess.Popen[bytes] | None = None
        self._open = measuring and not home.opt_out_variable()
        if self._open or server_pid:  # the listener also ends a server whose proxy was killed
            try:
                self._start(options, launch, server_pid)
            except OSError as error:
                self._fail(f"could not start ({type(error).__name__})")

    def send(self, kind: int, stream: int, data: bytes = b"") -> None:
        """Send one frame. A request must come here before it is forwarded, so that its reply comes later."""
        with self._lock:
            if not self._open or self._closed or (not data and kind in (REQUEST, REPLY)):
                return
            was_dropping = self._dropping
            self._dropping = self._unsent_bytes > (MAX_UNSENT // 2 if was_dropping else MAX_UNSENT)
            if self._dropping and was_dropping:
                return
            if self._dropping:
                kind, stream, data = GAP, 0, b""
            frame = HEADER.pack(kind, stream, perf_counter_ns(), len(data)) + data
            if not self._unsent_bytes and not self._blocks:
                with suppress(OSError):  # the pipe is full, or else the thread finds out what is wrong
                    frame = frame[os.write(self._pipe, frame) :]
            if frame:
                self._unsent_bytes += len(frame)
                self._unsent.put(frame)

    def close(self) -> None:
        """Wait for the counts, so that a report just after the proxy's end has them."""
        with self._lock:
            self._closed = True
        self._unsent.put(b"")
        if self._listener:
            self._writer.join(FINISH_SECONDS)
            with suppress(subprocess.TimeoutExpired):  # it then finishes by itself
                self._listener.wait(FINISH_SECONDS)
            if self._listener.returncode or self._unsent_bytes:
                self._fail("has stopped")

    def _start(self, options: Options, launch: str, server_pid: int) -> None:
        source, self._pipe = os.pipe()
        system.widen_pipe(self._pipe, 2**20)
        self._blocks = system.set_blocking(self._pipe, False)
        isolation = "-EP" if sys.flags.ignore_environment else "-P"  # the server's modules are not ours
        listener = [sys.executable, isolation, "-m", f"{__package__}.listener", str(server_pid)]
        listener += [options.name, options.host_app, options.install_scope, launch, options.home]
        with open(source, "rb") as stdin:
            self._listener = subprocess.Popen(
                listener, stdin=stdin, stdout=subprocess.DEVNULL, process_group=OWN_GROUP
            )
        self._writer.start()

    def _write_unsent(self) -> None:
        try:
            while frame := self._unsent.get():
                system.set_blocking(self._pipe, True)  # `send` does not write while anything is unsent
                write_all(self._pipe, frame)
                system.set_blocking(self._pipe, False)
                with self._lock:
                    self._unsent_bytes -= len(frame)
        except OSError:
            self._fail("has stopped")
        os.close(self._pipe)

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
