"""The process that reads a proxy's `Feed` and counts. It ends when the proxy does."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator

from agenthood import system
from agenthood.guard import guard
from agenthood.integrations.mcp.feed import HEADER, say

# Bytes that wait to be counted. Past the first limit, counts are estimates; past the second, reading pauses.
ESTIMATE_PAST, PAUSE_PAST = 128 * 2**20, 384 * 2**20
_NAP_SECONDS = 0.02


class Backlog:
    """Keeps the pipe empty while the main thread imports, loads a vocabulary or counts."""

    def __init__(self, server_pid: int) -> None:
        self._chunks: deque[bytes] = deque()
        self._arrived, self._ended = threading.Event(), False
        self._read_bytes = self._taken_bytes = 0
        threading.Thread(target=self._read, args=[server_pid], daemon=True).start()

    @property
    def size(self) -> int:
        """The bytes that wait to be counted."""
        return self._read_bytes - self._taken_bytes

    def batches(self) -> Iterator[list[tuple[int, int, int, bytes]]]:
        """Frames as (kind, stream, time, data). An empty batch comes each second that nothing else does."""
        buffer = b""
        while not self._ended or self._chunks:
            if not self._chunks:
                if not self._arrived.wait(1):
                    yield []
                self._arrived.clear()
                continue
            chunk = self._chunks.popleft()
            self._taken_bytes += len(chunk)
            buffer, frames, start = buffer + chunk, [], 0
            while (body := start + HEADER.size) <= len(buffer):
                kind, stream, at, length = HEADER.unpack_from(buffer, start)
                if body + length > len(buffer):
                    break
                frames.append((kind, stream, at, buffer[body : (start := body + length)]))
            buffer = buffer[start:]
            yield frames

    def _read(self, server_pid: int) -> None:
        while chunk := os.read(0, 2**20):
            # Messages are counted in batches. To wake for each one takes nearly half as much CPU again.
            if len(chunk) < 2**18:
                time.sleep(_NAP_SECONDS)
            self._chunks.append(chunk)
            self._read_bytes += len(chunk)
            self._arrived.set()
            while self.size > PAUSE_PAST:
                time.sleep(_NAP_SECONDS)
        if server_pid:  # still there only if the proxy was killed, which was meant for the server
            system.stop_group(server_pid, force=True)
        self._ended = True
        self._arrived.set()


def main(server_pid: str, name: str, host_app: str, install_scope: str, launch: str, home: str) -> None:
    """Count what comes on stdin until it ends."""
    for number in (signal.SIGINT, signal.SIGTERM):  # hosts that signal a whole tree must not lose its counts
        signal.signal(number, signal.SIG_IGN)
    backlog = Backlog(int(server_pid))
    try:
        if home:
            from agenthood import config

            os.environ.update(config.variables_for(home))
        _count(backlog, name, host_app, install_scope, launch)
    except Exception as error:
        say(f"measuring has stopped ({type(error).__name__}); calls are forwarded and not counted")
        sys.exit(1)
    finally:
        for _ in backlog.batches():  # with telemetry off or broken, only the server is watched
            pass


def _count(backlog: Backlog, name: str, host_app: str, install_scope: str, launch: str) -> None:
    """The imports are slow, so they wait until signals are ignored and the pipe is being read."""
    from agenthood.core import process

    if not process.current().enabled:
        return
    from agenthood.core import context
    from agenthood.integrations.mcp.meter import Meter
    from agenthood.integrations.mcp.names import KnownTools
    from agenthood.integrations.mcp.pairing import Pairing

    pairing = Pairing(Meter(name, install_scope, launch, KnownTools()), host_app)
    for frames in backlog.batches():
        pairing.behind = backlog.size > ESTIMATE_PAST
        for frame in frames:
            with guard("mcp"):
                pairing.take(*frame)
        with guard("mcp"):
            if not backlog.size:
                pairing.sweep(time.perf_counter_ns())
            context.current().buffer.drain()
    with guard("mcp"):
        pairing.close(time.perf_counter_ns())


if __name__ == "__main__":
    main(*sys.argv[1:])
