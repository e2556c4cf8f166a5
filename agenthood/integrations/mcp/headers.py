"""What the HTTP proxy reads from headers, and which ones it passes on."""

import json
from urllib.parse import parse_qsl

from agenthood.integrations.mcp.callers import CLIENT_HEADER, Hints
from agenthood.integrations.mcp.http1 import Headers, Message

ENCODINGS = (b"gzip", b"x-gzip", b"deflate", b"identity")  # that the proxy asks a server for
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade host expect".split()
)


def end_to_end(message: Message, *but: bytes) -> Headers:
    """The headers that are not about one connection."""
    named = message.fields.get(b"connection", b"").lower().replace(b",", b" ").split()
    dropped = _HOP_BY_HOP.union(named, but) - {b"content-length"}  # the body is still sent by that length
    return [pair for pair in message.headers if pair[0].lower() not in dropped]


def readable_encodings(offers: bytes) -> bytes:
    """An `Accept-Encoding` with only what can be counted."""
    known = [offer for offer in offers.split(b",") if offer.partition(b";")[0].strip() in ENCODINGS]
    return b",".join(known).strip() or b"identity"


def opening(target: bytes, request: Message) -> bytes:
    """The data of a request's `feed.OPEN` frame."""
    query = dict(parse_qsl(target.partition(b"?")[2].decode("latin-1")))
    hints = Hints.of(query, {name: _header(request, name) for name in (CLIENT_HEADER, "user-agent")})
    return json.dumps([hints, *_session_and_encoding(request)]).encode()


def response(status: int, reply: Message) -> bytes:
    """The data of a `feed.RESPONSE` frame."""
    is_events = _header(reply, "content-type").lower().startswith("text/event-stream")
    return json.dumps([status, is_events, *_session_and_encoding(reply)]).encode()


def _session_and_encoding(message: Message) -> tuple[str, str]:
    return _header(message, "mcp-session-id"), _header(message, "content-encoding").lower()


def _header(message: Message, name: str) -> str:
    return message.fields.get(name.encode(), b"").decode("latin-1")
