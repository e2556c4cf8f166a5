"""Copy a hook's standard streams unchanged, and keep what passes. Imports stay light."""

import os

from agenthood import system
from agenthood.hosts.hooks.dispatch import MAX_KEPT_BYTES, Capture

_CHUNK = 2**20  # all that a pipe can hold, so that one read empties it


class Stream:
    """Reads `source` and writes `sink`. Each becomes None when it is closed.

    A stream that `reads_ahead` goes on whether or not anyone takes from the sink, so that a payload is
    measured even if the hook never reads it.
    """

    def __init__(self, source: int, sink: int, capture: Capture, reads_ahead: bool = False) -> None:
        self.source: int | None = source
        self.sink: int | None = sink
        self.pending = bytearray()
        self._capture, self._reads_ahead = capture, reads_ahead

    @property
    def has_room(self) -> bool:
        """Whether more may be read."""
        return len(self.pending) <= (MAX_KEPT_BYTES if self._reads_ahead else 0)

    def read(self) -> None:
        """Take what the source has."""
        assert self.source is not None
        try:
            data = os.read(self.source, _CHUNK)
        except BlockingIOError:
            return
        except OSError:  # a socket that was reset has ended too
            data = b""
        self._capture.add(data)
        if not data:
            self._close_source()
        elif self.sink is not None:
            self.pending += data
        self._pass_on_end()

    def write(self) -> None:
        """Give the sink as much as it takes."""
        assert self.sink is not None
        try:
            del self.pending[: os.write(self.sink, self.pending)]
        except BlockingIOError:
            return
        except OSError:  # the reader has gone, which the writer must learn as it would without us
            self.pending.clear()
            self._close_sink()
            if not self._reads_ahead:
                self._close_source()
        self._pass_on_end()

    def flush(self) -> None:
        """Wait until all that was read is written."""
        while self.pending and self.sink is not None:
            system.ready([], [self.sink])
            self.write()

    def drain(self) -> None:
        """Pass on all that has been written so far, without waiting for more."""
        self.flush()
        for _ in range(2):  # the data, then its end
            if self.source is not None and system.ready([self.source], [], 0)[0]:
                self.read()
                self.flush()

    def stop_reading_ahead(self) -> None:
        """Read no more than the sink takes from now on."""
        self._reads_ahead = False
        if self.sink is None:
            self._close_source()

    def _pass_on_end(self) -> None:
        if self.source is None and not self.pending:
            self._close_sink()

    def _close_source(self) -> None:
        release(self.source)
        self.source = None

    def _close_sink(self) -> None:
        release(self.sink)
        self.sink = None


def is_open(streams: list[Stream]) -> bool:
    """Whether anything may still come, or waits to be written."""
    return any(stream.source is not None or stream.pending for stream in streams)


def move(streams: list[Stream], seconds: float | None = None, watched: int | None = None) -> bool:
    """Wait until some stream can move, and move it. True if `watched` can be read."""
    sources = {each.source: each for each in streams if each.source is not None and each.has_room}
    sinks = {each.sink: each for each in streams if each.sink is not None and each.pending}
    readable, writable = system.ready([*sources, *([] if watched is None else [watched])], sinks, seconds)
    for fd in readable:
        if fd != watched:
            sources[fd].read()
    for fd in writable:
        sinks[fd].write()
    return watched in readable


def release(fd: int | None) -> None:
    """Close a descriptor. A standard one is pointed at nothing, or the next file would take its place."""
    if fd is not None and fd > 2:
        os.close(fd)
    elif fd is not None:
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, fd)
        os.close(null)
