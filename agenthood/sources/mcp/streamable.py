"""The streamable HTTP proxy, on uvicorn and httpx2. Bodies pass through as they come, compressed or not."""

import asyncio
import json
import signal
import socket
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import closing, nullcontext
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import uvicorn

from agenthood import config
from agenthood.errors import AgenthoodError
from agenthood.runtime import proxied
from agenthood.sources.mcp import framing, tap
from agenthood.sources.mcp.addresses import Door, Upstream, is_loopback
from agenthood.sources.mcp.callers import Hints
from agenthood.sources.mcp.tap import Options, Tap

Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Copy = Callable[[int, bytes], None]
RawHeaders = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade host expect".split()
)
_TIMEOUTS = {"timeout": httpx2.Timeout(None, connect=30).as_dict()}  # a call or a stream may take any time


def serve(options: Options, url: str, host: str, port: int, allowed: Sequence[str] = ()) -> None:
    """Runs until SIGINT or SIGTERM."""
    upstream, door = Upstream(url), Door(host, allowed)
    settings = config.load(options.home or None)
    measuring = settings.telemetry.enabled
    with (
        _bind(host, port) as listening,
        proxied.vouching(settings.home) if measuring else nullcontext() as token,
        closing(Tap(options, "http", measuring=measuring)) as copy,
    ):
        server = uvicorn.Server(
            uvicorn.Config(
                _Proxy(upstream, door, copy, settings.home, token),
                lifespan="off",
                ws="none",
                log_level="critical",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=1,  # an event stream never ends by itself
            )
        )
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again, before the counts are in
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        tap.say(f"serving http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/mcp")
        server.run([listening])


def _bind(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise AgenthoodError(
            f"cannot listen on {host}:{port} ({cause}); pass another --port or --host"
        ) from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms
    return listening


class _Proxy:
    """An ASGI application."""

    def __init__(self, upstream: Upstream, door: Door, copy: Tap, home: str, token: str | None) -> None:
        self._upstream, self._tap = upstream, copy
        self._refusal, self._target = lru_cache(64)(door.refusal), lru_cache(64)(upstream.target)
        self._home, self._token, self._numbers = home, token, count(1)
        url = upstream.url
        direct = is_loopback(url.host) or urllib.request.proxy_bypass(url.host)
        self._transport = httpx2.AsyncHTTPTransport(
            # Servers usually drop an idle connection after 5 s, and no call should meet a dead one.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=3),
            proxy=None if direct else urllib.request.getproxies().get(url.scheme),
        )

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        headers = _readable(scope["headers"])
        if refusal := self._refusal(headers.get("host", ""), headers.get("origin")):
            return await _refuse(send, 403, refusal)
        target = self._target(scope["raw_path"].decode(), scope["query_string"].decode())
        if target is None:
            return await _refuse(send, 404, "the MCP endpoint is /mcp")

        number, outer = next(self._numbers), proxied.vouched_for(self._home, headers.get(proxied.HEADER))
        hints = Hints.of(dict(parse_qsl(target.query.decode())), headers)

        def copy(kind: int, data: bytes) -> None:
            if not outer:  # of two proxies before one server, the outer one measures
                self._tap.send(kind, number, data, hints)

        copy(tap.OPEN, json.dumps([hints, *_described(headers)]).encode())
        client, left = _Client(receive, copy), tap.CLIENT_LEFT
        try:
            sent = self._outgoing(scope["headers"], headers)
            request = httpx2.Request(
                scope["method"], target, headers=sent, content=await client.body(), extensions=_TIMEOUTS
            )
            await self._forward(request, client, send, copy)
            left = tap.SERVER_LEFT
        except asyncio.CancelledError:  # the client has left, or the proxy is stopping
            pass
        finally:
            client.stop_watching()
            copy(tap.END, left)

    async def _forward(self, request: httpx2.Request, client: "_Client", send: Send, copy: Copy) -> None:
        try:
            reply = await self._transport.handle_async_request(request)
        except httpx2.TransportError as error:  # its text may hold the URL, and so a key
            await client.read_rest()  # or the call would have no row
            copy(tap.RESPONSE, json.dumps([502, False, "", ""]).encode())
            tap.say(
                problem := f"the server at {self._upstream.address} gave no answer ({type(error).__name__})"
            )
            return await _refuse(send, 502, problem)
        try:
            headers = _readable(reply.headers.raw)
            events = headers.get("content-type", "").lower().startswith("text/event-stream")
            copy(tap.RESPONSE, json.dumps([reply.status_code, events, *_described(headers)]).encode())
            passed = _end_to_end(reply.headers.raw, headers)
            if location := headers.get("location"):
                passed = _with(passed, b"location", self._upstream.through_proxy(location).encode())
            await send({"type": "http.response.start", "status": reply.status_code, "headers": passed})
            async for data in reply.aiter_raw():
                copy(tap.REPLY, data)
                await send({"type": "http.response.body", "body": data, "more_body": True})
            await send({"type": "http.response.body"})
        except httpx2.TransportError:  # uvicorn drops the connection, so a cut body never looks complete
            pass
        finally:
            await reply.aclose()

    def _outgoing(self, raw: RawHeaders, headers: dict[str, str]) -> RawHeaders:
        sent = _end_to_end(raw, headers)
        if offers := headers.get("accept-encoding"):
            known = [
                offer for offer in offers.split(",") if offer.partition(";")[0].strip() in framing.ENCODINGS
            ]
            sent = _with(sent, b"accept-encoding", ",".join(known).strip().encode() or b"identity")
        if self._upstream.authorization and "authorization" not in headers:
            sent.append((b"authorization", self._upstream.authorization))
        return _with(sent, proxied.HEADER.encode(), self._token.encode()) if self._token else sent


class _Client:
    """A request's body. After it, a client that leaves cancels the exchange, and so the server's work."""

    def __init__(self, receive: Receive, copy: Copy) -> None:
        self._receive, self._copy = receive, copy
        self._exchange = asyncio.current_task()
        self._watch: asyncio.Task[None] | None = None

    async def body(self) -> bytes | AsyncIterator[bytes]:
        first = await self._next()
        return first if self._watch else self._rest(first)

    async def read_rest(self) -> None:
        while not self._watch:
            await self._next()

    def stop_watching(self) -> None:
        if self._watch:
            self._watch.cancel()

    async def _rest(self, first: bytes) -> AsyncIterator[bytes]:
        yield first
        while not self._watch:
            yield await self._next()

    async def _next(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise asyncio.CancelledError
        data: bytes = message.get("body", b"")
        self._copy(tap.REQUEST, data)
        if not message.get("more_body"):
            self._copy(tap.SENT, b"")
            self._watch = asyncio.create_task(self._cancel_when_gone())
        return data

    async def _cancel_when_gone(self) -> None:
        await self._receive()
        if self._exchange:
            self._exchange.cancel()


def _readable(raw: RawHeaders) -> dict[str, str]:
    return {name.decode().lower(): value.decode("latin-1") for name, value in raw}


def _end_to_end(raw: RawHeaders, headers: dict[str, str]) -> RawHeaders:
    named = {word.strip().encode("latin-1") for word in headers.get("connection", "").lower().split(",")}
    return [pair for pair in raw if (name := pair[0].lower()) not in _HOP_BY_HOP and name not in named]


def _with(raw: RawHeaders, name: bytes, value: bytes) -> RawHeaders:
    return [*(pair for pair in raw if pair[0].lower() != name), (name, value)]


def _described(headers: dict[str, str]) -> tuple[str, str]:
    return headers.get("mcp-session-id", ""), headers.get("content-encoding", "").lower()


async def _refuse(send: Send, status: int, message: str) -> None:
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": f"agenthood: {message}"}}
    await send(
        {"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": json.dumps(error).encode()})
