"""From bytes, however they are split, to JSON-RPC messages: lines, HTTP bodies and server-sent events."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from agenthood.measure.snapshots import Blob

Message = dict[str, Any]
MAX_MESSAGE = 64 * 2**20  # of a longer one only the ends are read, and its size gives an estimate
_END = 4096

_VALUE = rb'(?:-?\d+|"(?:[^"\\]|\\.)*")'
_PAIR = rb'\s*"[^"]*"\s*:\s*' + _VALUE + rb"\s*"


class Body:
    """One message or batch, which comes in pieces."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self.size = 0

    def feed(self, data: bytes) -> Iterator[Message]:
        """The messages that this piece completes."""
        self.add(data)
        return iter(())

    def add(self, data: bytes) -> None:
        """Keep a piece, or past the limit only the two ends."""
        self._pieces.append(data)
        self.size += len(data)
        if self.size > MAX_MESSAGE:
            whole = b"".join(self._pieces)
            self._pieces = [whole[:_END], whole[-_END:]]

    def end(self) -> Iterator[Message]:
        """The messages in all that was added. What is not JSON gives none."""
        data, size = b"".join(self._pieces), self.size
        self._pieces, self.size = [], 0
        try:
            parsed = _skim(data, size) if size > MAX_MESSAGE else _parse(data)
        except RecursionError:
            parsed = _skim(data, size)
        except ValueError:  # a log line, say
            parsed = None
        return (each for each in (parsed if isinstance(parsed, list) else [parsed]) if isinstance(each, dict))


class Lines(Body):
    """stdio: each line is one message."""

    def feed(self, data: bytes) -> Iterator[Message]:
        *complete, rest = data.split(b"\n")
        for piece in complete:
            self.add(piece)
            yield from self.end()
        if rest:
            self.add(rest)


class Events(Body):
    """`text/event-stream`: the `data` lines up to an empty line are one message."""

    def __init__(self) -> None:
        super().__init__()
        self.resumable = False  # an event had an id, so the client can ask for the rest again
        self._start = b""  # of the current line: enough to tell its field
        self._after_cr = False

    def feed(self, data: bytes) -> Iterator[Message]:
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        for piece in data.splitlines(keepends=True):
            text = piece.rstrip(b"\r\n")
            known = len(self._start)
            self._start += text[: len(b"data:") - known]
            if self._start == b"data:":
                self.add(piece[len(b"data:") - known :])  # JSON ignores the space and the line ends
            if len(text) < len(piece):
                if not self._start and self.size:
                    yield from super().end()
                self.resumable |= self._start.startswith(b"id:")
                self._start = b""

    def end(self) -> Iterator[Message]:
        return iter(())  # clients drop an event that is not complete


class Inflating:
    """A compressed body, in pieces of bounded size."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # gzip or zlib, by the header

    def feed(self, data: bytes) -> Iterator[bytes]:
        while piece := self._zlib.decompress(data, 2**20):
            yield piece
            data = self._zlib.unconsumed_tail


def _parse(data: bytes) -> object:
    try:
        return msgspec.json.decode(data)
    except ValueError:  # clients also accept half a surrogate pair, broken UTF-8 and NaN
        return json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)


def _skim(data: bytes, size: int) -> Message:
    """What the two ends tell of a message that is too long or too deep to parse."""
    head, tail = data[:_END], data[-_END:]

    def field(name: bytes, opening: bytes = rb"^\s*\{", closing: bytes = rb"\}\s*$") -> Any:
        pair = rb'\s*"' + name + rb'"\s*:\s*(' + _VALUE + rb")\s*"
        found = re.search(opening + rb"(?:" + _PAIR + rb",)*" + pair + b",", head) or re.search(
            b"," + pair + rb"(?:," + _PAIR + rb")*" + closing, tail
        )
        try:
            return _parse(found[1]) if found else None
        except ValueError:
            return None

    message = {"id": field(b"id")}
    if method := field(b"method"):
        name = field(b"name", rb'"params"\s*:\s*\{', rb"\}\s*(?:," + _PAIR + rb")*\}\s*$")
        return message | {"method": method, "params": {"name": name, "arguments": Blob(size)}}
    if re.match(rb"\s*\{(?:" + _PAIR + rb',)*\s*"error"', head):
        return message | {"error": {"message": Blob(size)}}
    failed = re.search(rb'[{,]\s*"isError"\s*:\s*true', head + tail) is not None
    return message | {"result": {"content": [Blob(size)], "isError": failed}}
