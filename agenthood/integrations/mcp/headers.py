"""What the HTTP proxy reads from headers, and which ones it passes on."""

import json
from functools import lru_cache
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


@lru_cache(64)
def readable_encodings(offers: bytes) -> bytes:
    """An `Accept-Encoding` with only what can be counted."""
    known = [offer for offer in offers.split(b",") if offer.partition(b";")[0].strip() in ENCODINGS]
    return b",".join(known).strip() or b"identity"


def opening(target: bytes, request: Message) -> bytes:
    """The data of a request's `feed.OPEN` frame."""
    names = (CLIENT_HEADER.encode(), b"user-agent", b"mcp-session-id", b"content-encoding")
    return _opening(target, *map(request.fields.get, names))


def response(status: int, reply: Message) -> bytes:
    """The data of a `feed.RESPONSE` frame."""
    return _response(
        status, *map(reply.fields.get, (b"content-type", b"mcp-session-id", b"content-encoding"))
    )


@lru_cache(64)
def _opening(target: bytes, *values: bytes | None) -> bytes:
    client, agent, session, encoding = ((value or b"").decode("latin-1") for value in values)
    query = dict(parse_qsl(target.partition(b"?")[2].decode("latin-1")))
    hints = Hints.of(query, {CLIENT_HEADER: client, "user-agent": agent})
    return json.dumps([hints, session, encoding.lower()]).encode()


@lru_cache(64)
def _response(status: int, *values: bytes | None) -> bytes:
    kind, session, encoding = ((value or b"").decode("latin-1") for value in values)
    return json.dumps(
        [status, kind.lower().startswith("text/event-stream"), session, encoding.lower()]
    ).encode()
