"""The server behind the HTTP proxy: its address, the secrets in that address, and connections to it."""

import base64
import http.client
import time
import urllib.request
from collections import deque
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from httpx2 import URL, InvalidURL, create_ssl_context

from agenthood.config.project import is_loopback
from agenthood.errors import AgenthoodError
from agenthood.integrations.mcp.http1 import Connection, Headers

CONNECT_SECONDS = 30  # a call or a stream may then take any time
MAX_IDLE, IDLE_SECONDS = 32, 3.0  # servers usually drop an idle connection after 5 s
_SECRET_LENGTH = 8  # a shorter value of the query is hidden only beside its name


class Upstream:
    """The address in `--url`. Its query and password are added to requests, and kept from clients."""

    def __init__(self, text: str) -> None:
        if (url := _parse(text, "http", "https")) is None:  # never repeated, since a URL can hold a key
            raise AgenthoodError("--url needs the server's whole address, such as http://127.0.0.1:3001/mcp")
        self.authorization = _basic(url)
        self.url = url.copy_with(userinfo=b"", fragment=None)
        self.address = url.netloc.decode()
        self._path, _, self.query = url.raw_path.decode().partition("?")
        self._pairs = [_plain(pair) for pair in self.query.split("&") if pair]
        values = (pair.partition("=")[2] or pair for pair in self._pairs)
        self._secrets = [value for value in values if len(value) >= _SECRET_LENGTH]
        self.target = lru_cache(64)(self._target)

    def _target(self, asked: bytes) -> bytes | None:
        """The endpoint answers at its own path, at /mcp and at /. Beside it, only discovery is passed on."""
        path, _, query = asked.decode("latin-1").partition("?")
        queries = [self.query, query]
        if path.startswith("/.well-known/") and ".." not in unquote(path):
            queries = [query]
        elif path.rstrip("/") in ("", "/mcp") and path.rstrip("/") != self._path.rstrip("/"):
            path = self._path
        elif path.rstrip("/") != self._path.rstrip("/"):
            return None
        query = "&".join(dict.fromkeys(pair for each in queries if each for pair in each.split("&")))
        return f"{path}{'?' * bool(query)}{query}".encode("latin-1")

    def location_for_client(self, location: str) -> str:
        """A redirect without our query. One to the endpoint itself must not lead round the proxy."""
        try:
            url = self.url.join(location)
        except InvalidURL:
            return "" if self.shows_secret(location) else location
        kept = [pair for pair in url.query.decode().split("&") if pair and not self._is_ours(pair)]
        url = url.copy_with(query="&".join(kept).encode() or None)
        ours, theirs = ((each.scheme, each.netloc, each.path.rstrip("/")) for each in (self.url, url))
        location = url.raw_path.decode() if ours == theirs else str(url)
        return "" if self.shows_secret(location) else location

    def shows_secret(self, text: str) -> bool:
        """Whether a value of the query is in some text, however often it was escaped."""
        return bool(self._secrets) and any(map(_plain(text).__contains__, self._secrets))

    def _is_ours(self, pair: str) -> bool:
        plain = f"&{_plain(pair).replace('?', '&')}&"  # it may be a whole address, to come back to
        return self.shows_secret(pair) or any(f"&{ours}&" in plain for ours in self._pairs)


class Pool:
    """Connections to the server, through `HTTP_PROXY` or `HTTPS_PROXY` where those apply."""

    def __init__(self, url: URL) -> None:
        self._url, self._idle = url, deque[tuple[Connection, float]]()
        self._tls = create_ssl_context() if url.scheme == "https" else None
        direct = is_loopback(url.host) or urllib.request.proxy_bypass(url.host)
        named = None if direct else urllib.request.getproxies().get(url.scheme)
        self._via = _parse(named if "//" in named else f"http://{named}", "http") if named else None
        if named and not self._via:
            raise AgenthoodError(f"{url.scheme.upper()}_PROXY must be an http:// address; or set NO_PROXY")
        login = self._via and _basic(self._via)
        self._login = {"Proxy-Authorization": login.decode()} if login else {}
        # What a plain request needs in order to go through a proxy. One over TLS goes through a tunnel.
        self.prefix = b"http://" + url.netloc if self._via and not self._tls else b""
        self.headers: Headers = [(b"proxy-authorization", login)] if self.prefix and login else []

    def take(self) -> Connection:
        """An idle connection that is still good, or a new one."""
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < IDLE_SECONDS and connection.is_quiet():
                    return connection
                connection.close()
        return self._connect()

    def give_back(self, connection: Connection) -> None:
        """Keep a connection whose last reply was read to its end."""
        self._idle.append((connection, time.monotonic()))
        if len(self._idle) > MAX_IDLE:
            with suppress(IndexError):
                self._idle.popleft()[0].close()

    def _connect(self) -> Connection:
        host, port = self._url.raw_host.decode(), self._url.port or (443 if self._tls else 80)
        first = (self._via.raw_host.decode(), self._via.port or 80) if self._via else (host, port)
        if self._tls:
            opener: http.client.HTTPConnection = http.client.HTTPSConnection(
                *first, timeout=CONNECT_SECONDS, context=self._tls
            )
            if self._via:
                opener.set_tunnel(host, port, self._login)
        else:
            opener = http.client.HTTPConnection(*first, timeout=CONNECT_SECONDS)
        try:
            opener.connect()
        except http.client.HTTPException as error:
            raise ConnectionError from error
        opener.sock.settimeout(None)
        return Connection(opener.sock, of_requests=False)


def _parse(text: str, *schemes: str) -> URL | None:
    try:
        url = URL(text.strip())
    except InvalidURL:
        return None
    return url if url.scheme in schemes and url.host and 0 <= (url.port or 0) < 65536 else None


def _basic(url: URL) -> bytes | None:
    login = f"{url.username}:{url.password}".encode()
    return b"Basic " + base64.b64encode(login) if login != b":" else None


def _plain(text: str) -> str:
    return unquote_plus(unquote_plus(unquote_plus(text))).replace("+", " ")
