"""What one run of a hook leaves to be counted. It lives in memory only. Imports stay light."""

import time

MAX_KEPT_BYTES = 32 * 2**20  # of each stream; the rest is passed on, and estimated from its size


class Capture:
    """The start of a stream, and its whole size."""

    def __init__(self, data: bytes = b"") -> None:
        self.kept, self.size = bytearray(), 0
        self.add(data)

    def add(self, data: bytes) -> None:
        """Note more of the stream."""
        self.kept += data[: MAX_KEPT_BYTES - len(self.kept)]
        self.size += len(data)


class Dispatch:
    """One run of a hook: its streams, its time and its end."""

    def __init__(self) -> None:
        self.ts = time.time_ns() // 1_000_000
        self.stdin, self.stdout, self.stderr = Capture(), Capture(), Capture()
        self.returncode = 0  # negative: the signal that ended it
        self.duration_us = 0
