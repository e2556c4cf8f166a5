"""A vocabulary's rank table as a hash table in a file, for processes too short-lived to load it.

The file is a table of offsets, and then the table's own lines, grouped by a checksum of their token.
"""

import mmap
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from zlib import crc32

_BUCKETS = 2**14
_OFFSETS, _PAIR = struct.Struct(f"<{_BUCKETS + 1}I"), struct.Struct("<II")


class RankIndex:
    """Gives a token's rank, by the token in base64. Raises `OSError` or `ValueError` for a bad file."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as stream:
            self._data = data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        if len(data) < _OFFSETS.size or _PAIR.unpack_from(data, 4 * (_BUCKETS - 1))[1] + 1 != len(data):
            raise ValueError("cut short")
        self.lookups = 0

    def get(self, token: bytes) -> int | None:
        """The token's rank, or None if the vocabulary has no such token."""
        self.lookups += 1
        data, line = self._data, b"\n%b " % token
        if (at := data.find(line, *_PAIR.unpack_from(data, 4 * (crc32(token) % _BUCKETS)))) < 0:
            return None
        return int(data[at + len(line) : data.find(b"\n", at + 1)])

    def __contains__(self, token: bytes) -> bool:
        return self.get(token) is not None


def open_index(path: str, read_table: Callable[[], bytes]) -> RankIndex | None:
    """The index at a path, which is made if need be. None where it cannot be written."""
    with suppress(OSError, ValueError):
        return RankIndex(path)
    with suppress(OSError, ValueError):
        _write(path, read_table)
        return RankIndex(path)
    return None


def _write(path: str, read_table: Callable[[], bytes]) -> None:
    draft = f"{path}.{os.getpid()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
            buckets = [bytearray() for _ in range(_BUCKETS)]
            for line in read_table().splitlines():
                buckets[crc32(line[: line.index(b" ")]) % _BUCKETS] += b"\n" + line
            offsets = _OFFSETS.pack(*accumulate(map(len, buckets), initial=_OFFSETS.size))
            stream.writelines([offsets, *buckets, b"\n"])
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)
