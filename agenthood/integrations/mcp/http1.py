"""HTTP/1.1 messages on blocking sockets, piece by piece, as parsed by httptools."""

import socket
import ssl
from collections import deque

import httptools

from agenthood import system

Headers = list[tuple[bytes, bytes]]
MAX_HEAD_BYTES = 2**18
_READ_BYTES = 2**18
LAST_CHUNK = b"0\r\n\r\n"


class Closed(OSError):
    """The peer left, or sent what is not HTTP, before its message was whole."""


class WatchedLeft(Exception):
    """Another connection closed while this one was waited for."""


class Message:
    """A request or a response. Its body comes in `pieces` until it is `complete`."""

    def __init__(self) -> None:
        self.method = self.target = self.reason = b""
        self.status = 0
        self.headers: Headers = []
        self.fields: dict[bytes, bytes] = {}  # by lower-case name
        self.pieces: list[bytes] = []
        self.complete = self.keep_alive = self.old_version = False

    def text(self, name: bytes) -> str:
        """A header's value, or nothing."""
        return self.fields.get(name, b"").decode("latin-1")

    @property
    def delimited(self) -> bool:
        """Whether the message itself says where its body ends."""
        return (
            b"content-length" in self.fields
            or b"chunked" in self.fields.get(b"transfer-encoding", b"").lower()
        )


class Connection:
    """Reads the requests or the responses that come on a socket."""

    def __init__(self, sock: socket.socket, of_requests: bool) -> None:
        self.socket = sock
        self._parser = (httptools.HttpRequestParser if of_requests else httptools.HttpResponseParser)(self)
        self._arriving, self._head_bytes = Message(), 0
        self._arrived: deque[Message] = deque()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's last piece waits 40 ms

    def next_message(self, watched: socket.socket | None = None) -> Message:
        """Wait for a message's head, or raise `WatchedLeft` if the `watched` socket closes first."""
        while not self._arrived:
            self._head_bytes += (size := self._read(watched))
            if not size or (not self._arrived and self._head_bytes > MAX_HEAD_BYTES):
                raise Closed
        self._head_bytes = 0
        return self._arrived.popleft()

    def more_of(self, message: Message, watched: socket.socket | None = None, wait: bool = True) -> bytes:
        """As much of a body as has come since the last call."""
        while wait and not message.pieces and not message.complete:
            if not self._read(watched):
                if message.delimited:
                    raise Closed
                message.complete = True
        data, message.pieces = b"".join(message.pieces), []
        return data

    def is_quiet(self, seconds: float = 0) -> bool:
        """Whether the connection stays open for that long, with no new message on it."""
        return not self._arrived and not system.readable([self.socket.fileno()], seconds)

    def close(self) -> None:
        """Close the socket."""
        self.socket.close()
        del self._parser  # which refers back to this object

    def _read(self, watched: socket.socket | None) -> int:
        self._parse(data := self._receive(watched))
        return len(data)

    def _parse(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError as error:
            raise Closed from error
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with every request. The parser stops at that, so a new one goes on."""
        offer = self._arrived.pop() if self._arrived else Message()
        if offer.method in (b"", b"CONNECT"):
            raise Closed
        self._parser = httptools.HttpRequestParser(self)
        headers = [pair for pair in offer.headers if pair[0].lower() != b"upgrade"]
        self._parse(head(b"%b %b HTTP/1.1" % (offer.method, offer.target), headers) + rest)

    def _receive(self, watched: socket.socket | None) -> bytes:
        sock, secure = self.socket, isinstance(self.socket, ssl.SSLSocket)
        while watched:
            if sock.fileno() not in system.readable([sock.fileno(), watched.fileno()]):
                if _has_left(watched):
                    raise WatchedLeft
                break  # its next request has begun, so it is there
            if not secure:
                break
            sock.setblocking(False)  # what has come may be TLS's own business, with no data in it
            try:
                return sock.recv(_READ_BYTES)
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
                continue
            finally:
                sock.setblocking(True)
        return sock.recv(_READ_BYTES)

    def on_message_begin(self) -> None:
        """The parser calls this, and the other `on_` methods."""
        self._arriving = Message()

    def on_url(self, piece: bytes) -> None:
        """Part of a request's target."""
        self._arriving.target += piece

    def on_status(self, piece: bytes) -> None:
        """Part of a response's reason."""
        self._arriving.reason += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        """One header, or one trailer."""
        self._arriving.headers.append((name, value))

    def on_headers_complete(self) -> None:
        """The message can be handed out, though its body is still to come."""
        message, parser = self._arriving, self._parser
        message.fields = {name.lower(): value for name, value in message.headers}
        message.keep_alive = parser.should_keep_alive()
        if isinstance(parser, httptools.HttpRequestParser):
            message.method, message.old_version = parser.get_method(), parser.get_http_version() == "1.0"
        else:
            message.status = parser.get_status_code()
        self._arrived.append(message)
        self._body = message
        self._arriving = Message()  # takes any trailers, which are not passed on

    def on_body(self, piece: bytes) -> None:
        """Part of the body, without any chunked encoding."""
        self._body.pieces.append(piece)

    def on_message_complete(self) -> None:
        """The body's end."""
        self._body.complete = True


def head(first_line: bytes, headers: Headers) -> bytes:
    """A message's first line and headers, as they are sent."""
    return b"\r\n".join([first_line, *map(b": ".join, headers), b"\r\n"])


def chunk(data: bytes, last: bool) -> bytes:
    """A piece of a body in the chunked encoding."""
    return (b"%x\r\n%b\r\n" % (len(data), data) if data else b"") + (LAST_CHUNK if last else b"")


def _has_left(sock: socket.socket) -> bool:
    try:
        return not sock.recv(1, socket.MSG_PEEK)
    except OSError:
        return True
