"""Read JSON-RPC messages from bytes that come in pieces: HTTP bodies, lines and server-sent events."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from agenthood.formats.framing import LINES, SERVER_SENT
from agenthood.measure.snapshots import Blob

Message = dict[str, Any]
MAX_MESSAGE = 64 * 2**20  # of a longer one only the ends are read, and its size gives an estimate
_END = 4096

_VALUE = rb'(?:-?\d+|"(?:[^"\\]|\\.)*")'
_PAIR = rb'\s*"[^"]*"\s*:\s*' + _VALUE + rb"\s*"


class Body:
    """An HTTP body, which is one message or one batch of them."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._dropped = 0  # bytes from the middle of a message that is too long to keep

    def feed(self, data: bytes) -> Iterator[Message]:
        """The messages that this piece completes."""
        self._unread += data
        if len(self._unread) > MAX_MESSAGE:
            self._dropped += len(self._unread) - 2 * _END
            del self._unread[_END:-_END]
        return iter(())

    def end(self) -> Iterator[Message]:
        """The messages in what is left when the stream ends."""
        data, self._unread = bytes(self._unread), bytearray()
        return self._messages(data)

    def _messages(self, data: bytes) -> Iterator[Message]:
        size, self._dropped = len(data) + self._dropped, 0
        try:
            parsed = _skim(data, size) if size > MAX_MESSAGE else _parse(data)
        except RecursionError:
            parsed = _skim(data, size)
        except ValueError:  # not JSON: a log line, say
            parsed = None
        return (each for each in (parsed if isinstance(parsed, list) else [parsed]) if isinstance(each, dict))


class Lines(Body):
    """stdio, where each line is one message."""

    framing = LINES

    def feed(self, data: bytes) -> Iterator[Message]:
        overlap = self._unread[-1:]  # the blank line after an event may begin in the piece before
        if end := self.framing.whole(bytes(overlap) + data):
            end -= len(overlap)
            whole, self._unread, data = bytes(self._unread) + data[:end], bytearray(), data[end:]
            yield from self._split(whole)
        yield from super().feed(data)

    def _split(self, whole: bytes) -> Iterator[Message]:
        for _, event in self.framing.events(whole):
            yield from self._messages(event)


class Events(Lines):
    """`text/event-stream`, where each event's data is one message."""

    framing = SERVER_SENT
    resumable = False  # an event had an id, so the client can ask for the rest again
    _after_cr = False

    def feed(self, data: bytes) -> Iterator[Message]:
        """Lines may end in CR, LF or both, and a piece may end between the two."""
        rest = data.removeprefix(b"\n") if self._after_cr else data
        self._after_cr = data.endswith(b"\r") if data else self._after_cr
        return super().feed(rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))

    def end(self) -> Iterator[Message]:
        return iter(())  # clients drop an event that is not complete

    def _split(self, whole: bytes) -> Iterator[Message]:
        self.resumable |= whole.startswith(b"id:") or b"\nid:" in whole
        return super()._split(whole)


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
