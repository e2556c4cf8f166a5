"""Pass HTTP requests to an MCP server and its responses back, as they come, with a copy for counting."""

import json
import socket
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from http.client import responses
from itertools import count

from agenthood.core import proxied
from agenthood.formats.compression import decoder
from agenthood.integrations.mcp import feed, http1
from agenthood.integrations.mcp.feed import Feed
from agenthood.integrations.mcp.headers import end_to_end, opening, readable_encodings, response
from agenthood.integrations.mcp.http1 import Connection, Headers, Message
from agenthood.integrations.mcp.origins import OriginCheck
from agenthood.integrations.mcp.upstream import Pool, Upstream

NEEDS_OAUTH = (
    "this server asks for OAuth, which cannot pass through `serve --url`: a client checks that the server's "
    "metadata names the address that it called. Send a token in an Authorization header, put a stdio bridge "
    "behind `agenthood serve -- COMMAND`, or connect to the server directly"
)
IDLE_SECONDS = 75  # after which a client that sends nothing is disconnected
_SEARCHED_BYTES = 2**16  # of an error's body, for the secrets in `--url`
_CHUNKED = (b"transfer-encoding", b"chunked")


class Proxy:
    """What all exchanges share. `home` is None while nothing is measured."""

    def __init__(
        self, upstream: Upstream, pool: Pool, check: OriginCheck, copy: Feed, home: str | None
    ) -> None:
        self.upstream, self.pool, self.copy, self.home = upstream, pool, copy, home
        self.token = home and proxied.http_token(home)
        self.busy: set[int] = set()
        self.say_once = lru_cache(8)(feed.say)
        self._refusal, self._numbers = lru_cache(64)(check.refusal), count(1)

    def attend(self, sock: socket.socket) -> None:
        """Answer one client's requests until it leaves."""
        with sock, suppress(OSError), closing(Connection(sock, of_requests=True)) as client:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            while not client.is_quiet(IDLE_SECONDS) and self._answer(client, client.next_message()):
                pass

    def _answer(self, client: Connection, request: Message) -> bool:
        """Whether the connection can take another request."""
        if request.fields.get(b"expect", b"").lower() == b"100-continue":
            client.socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        origin = request.text(b"origin") if b"origin" in request.fields else None
        refusal, target = self._refusal(request.text(b"host"), origin), self.upstream.target(request.target)
        if refusal or target is None:
            while not request.complete:
                client.more_of(request)
            return _refuse(client, request, 403 if refusal else 404, refusal or "the MCP endpoint is /mcp")
        self.busy.add(number := next(self._numbers))
        try:
            return _Exchange(self, client, request, number).run(target)
        finally:
            self.busy.discard(number)


class _Exchange:
    """One request and its response. A client that leaves is disconnected upstream too."""

    def __init__(self, proxy: Proxy, client: Connection, request: Message, number: int) -> None:
        self._proxy, self._client, self._request, self._number = proxy, client, request, number
        # Of two proxies before one server, the outer one measures.
        self._measured = proxy.home and not proxied.over_http(
            proxy.home, request.text(proxied.HEADER.encode())
        )
        self._server: Connection | None = None
        self._left = feed.CLIENT_LEFT

    def run(self, target: bytes) -> bool:
        """Whether the client's connection can take another request."""
        self._copy(feed.OPEN, opening(target, self._request))
        try:
            return self._pass_back(reply) if (reply := self._forward(target)) else False
        except http1.WatchedLeft:
            return False
        finally:
            self._copy(feed.END, self._left)
            if self._server:
                self._server.close()

    def _copy(self, kind: int, data: bytes = b"") -> None:
        if self._measured:
            self._proxy.copy.send(kind, self._number, data)

    def _forward(self, target: bytes) -> Message | None:
        """The response's head, or None where the client was told that there is none."""
        proxy, client, request, failure = self._proxy, self._client, self._request, None
        chunked = b"transfer-encoding" in request.fields
        first_line = b"%b %b%b HTTP/1.1" % (request.method, proxy.pool.prefix, target)
        unsent = http1.head(first_line, self._outgoing() + [_CHUNKED] * chunked)
        while True:  # the whole request is read whatever the server does, or the call would have no step
            self._copy(feed.REQUEST, data := client.more_of(request))
            if request.complete:
                self._copy(feed.SENT)
            try:
                if not failure:
                    self._server = self._server or proxy.pool.take()
                    self._server.socket.sendall(
                        unsent + (http1.chunk(data, request.complete) if chunked else data)
                    )
            except OSError as error:  # a server may still have answered, as it does to refuse a long body
                failure = error
            if request.complete:
                break
            unsent = b""
        try:
            while self._server:
                if (reply := self._server.next_message(client.socket)).status >= 200:
                    return reply
        except OSError as error:
            failure = error
        self._copy(feed.RESPONSE, response(502, Message()))
        self._left = feed.SERVER_LEFT
        feed.say(
            problem := f"the server at {proxy.upstream.address} gave no answer ({type(failure).__name__})"
        )
        _refuse(client, request, 502, problem)
        return None

    def _outgoing(self) -> Headers:
        proxy, fields = self._proxy, self._request.fields
        ours = {b"host": proxy.upstream.url.netloc}
        if offers := fields.get(b"accept-encoding"):
            ours[b"accept-encoding"] = readable_encodings(offers)
        if proxy.upstream.authorization and b"authorization" not in fields:
            ours[b"authorization"] = proxy.upstream.authorization
        if proxy.token:
            ours[proxied.HEADER.encode()] = proxy.token.encode()
        return [*ours.items(), *end_to_end(self._request, *ours), *proxy.pool.headers]

    def _pass_back(self, reply: Message) -> bool:
        proxy, client, request, server = self._proxy, self._client, self._request, self._server
        assert server
        self._copy(feed.RESPONSE, response(reply.status, reply))
        headers = end_to_end(reply)
        if reply.status >= 300 and (own_body := self._instead_of_body(reply, headers)) is not None:
            self._left = feed.SERVER_LEFT
            return _refuse(client, request, reply.status, *own_body)
        if request.method == b"HEAD":  # the parser would wait for the body that the headers describe
            reply.complete, reply.keep_alive = True, False
        sized = b"content-length" in reply.fields or reply.status in (204, 304) or request.method == b"HEAD"
        chunked, goes_on = (
            not sized and not request.old_version,
            request.keep_alive and not request.old_version,
        )
        headers += [_CHUNKED] * chunked + [(b"connection", b"close")] * (not goes_on)
        unsent = http1.head(b"HTTP/1.1 %d %b" % (reply.status, reply.reason), headers)
        while True:
            try:
                data = server.more_of(reply, client.socket, wait=not unsent)
            except OSError:  # the client's connection is dropped too, so a cut body never looks complete
                self._left = feed.SERVER_LEFT
                return False
            if reply.complete and reply.keep_alive:
                proxy.pool.give_back(server)
                self._server = None
            try:
                client.socket.sendall(unsent + (http1.chunk(data, reply.complete) if chunked else data))
            finally:
                self._copy(feed.REPLY, data)
            if reply.complete:
                self._left = feed.SERVER_LEFT
                return goes_on
            unsent = b""

    def _instead_of_body(self, reply: Message, headers: Headers) -> tuple[str, Headers] | None:
        """Take the secrets of `--url` out of `headers`. Gives a message where the body is not to pass."""
        upstream, challenge = self._proxy.upstream, reply.text(b"www-authenticate")
        headers[:] = [pair for pair in headers if pair[0].lower() != b"location"]
        headers[:] = [pair for pair in headers if not upstream.shows_secret(pair[1].decode("latin-1"))]
        if location := reply.text(b"location") and upstream.location_for_client(reply.text(b"location")):
            headers.append((b"location", location.encode("latin-1")))
        bodiless = [pair for pair in headers if not pair[0].lower().startswith(b"content-")]
        if upstream.query and b"location" in reply.fields:  # such a body repeats the address
            return "the server redirects this request", bodiless
        if (
            reply.status == 401
            and "resource_metadata" in challenge
            and b"authorization" not in self._request.fields
        ):
            self._proxy.say_once(NEEDS_OAUTH)
            return NEEDS_OAUTH, bodiless
        if (
            upstream.query
            and self._request.method != b"HEAD"
            and upstream.shows_secret(self._start_of(reply))
        ):
            return "the server's error is withheld, since it repeats the query in --url", bodiless
        return None

    def _start_of(self, reply: Message) -> str:
        """A body's first bytes as text. They are left to be passed on."""
        assert self._server
        data = b""
        with suppress(OSError):  # which comes again as the body is passed on
            while len(data) < _SEARCHED_BYTES and (more := self._server.more_of(reply, self._client.socket)):
                data += more
        reply.pieces.insert(0, data)
        with suppress(zlib.error):  # it is searched as it is, and as it would be decompressed
            data += next(decoder("gzip")(data), b"")
        return data.decode("latin-1")


def _refuse(
    client: Connection,
    request: Message,
    status: int,
    message: str,
    headers: Sequence[tuple[bytes, bytes]] = (),
) -> bool:
    """Answer with a JSON-RPC error of our own. The connection then ends, so this gives False."""
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": f"agenthood: {message}"}}
    body = json.dumps(error).encode()
    own = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    first_line = b"HTTP/1.1 %d %b" % (status, responses.get(status, "").encode())
    head = http1.head(first_line, [*headers, *own, (b"connection", b"close")])
    client.socket.sendall(head + body * (request.method != b"HEAD"))
    return False
