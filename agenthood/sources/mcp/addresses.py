"""Who may use the HTTP proxy, and where their requests go."""

import base64
from collections.abc import Sequence
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from httpx2 import URL, InvalidURL

from agenthood.errors import AgenthoodError


class Door:
    """A web page must not reach a server through the proxy, by DNS rebinding or from another origin."""

    def __init__(self, host: str, allowed: Sequence[str]) -> None:
        self._allowed = {_host_of(name) for name in allowed}
        if None in self._allowed:
            raise AgenthoodError("--allow takes a host name, such as tools.example.com")
        self._host, self._public = host.lower(), not is_loopback(host)

    def refusal(self, host_header: str, origin: str | None) -> str | None:
        host = _host_of(f"//{host_header}")
        # Rebinding needs a name, so any address will do for a proxy that was opened to the network.
        if not (self._trusts(host) or host == self._host or (self._public and _is_address(host))):
            return "this Host is not allowed; start the proxy with --allow NAME to let it in"
        if origin is not None and not self._trusts(_host_of(origin)):
            return "this Origin is not allowed; start the proxy with --allow NAME to let it in"
        return None

    def _trusts(self, host: str | None) -> bool:
        return host is not None and (host in self._allowed or is_loopback(host))


class Upstream:
    def __init__(self, text: str) -> None:
        try:
            url = URL(text.strip())
        except InvalidURL:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
            # The value is not repeated, since a URL can hold a key.
            raise AgenthoodError("--url needs the server's whole address, such as http://127.0.0.1:3001/mcp")
        login = f"{url.username}:{url.password}".encode()
        self.authorization = b"Basic " + base64.b64encode(login) if login != b":" else None
        self.url = url.copy_with(userinfo=b"", fragment=None)
        self.address = url.netloc.decode()
        self._path, _, self._query = url.raw_path.decode().partition("?")

    def target(self, path: str, query: str) -> URL | None:
        """The endpoint answers at its own path, at /mcp and at /. Beside it, only discovery is passed on."""
        queries = [self._query, query]
        if path.startswith("/.well-known/") and ".." not in unquote(path):
            queries = [query]
        elif path.rstrip("/") in ("", "/mcp") and path.rstrip("/") != self._path.rstrip("/"):
            path = self._path
        elif path.rstrip("/") != self._path.rstrip("/"):
            return None
        query = "&".join(dict.fromkeys(pair for each in queries if each for pair in each.split("&")))
        return self.url.copy_with(raw_path=f"{path}{'?' * bool(query)}{query}".encode())

    def through_proxy(self, location: str) -> str:
        """A redirect to the endpoint itself, such as for a final slash, must not lead round the proxy."""
        try:
            url = self.url.join(location)
        except InvalidURL:
            return location
        ours, theirs = ((each.scheme, each.netloc, each.path.rstrip("/")) for each in (self.url, url))
        return url.raw_path.decode() if ours == theirs else str(url)


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def _is_address(host: str | None) -> bool:
    try:
        ip_address(host or "")
    except ValueError:
        return False
    return True


def _host_of(text: str) -> str | None:
    try:
        return urlsplit(text if "//" in text else f"//{text}").hostname
    except ValueError:
        return None
