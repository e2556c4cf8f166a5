"""Posts encoded OTLP requests over HTTP or gRPC, as the `OTEL_EXPORTER_OTLP_*` variables say.

The SDK's exporters cannot be told to leave out the variables' credentials. They also draw on the program's
`random` at every export, which changes a seeded program's results, and tell of a failure only in a log.
"""

import gzip
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from random import SystemRandom
from urllib.parse import unquote, urlsplit

from agenthood_exporters.otlp_target import OtlpTarget, otlp_variable

# What a backend answers for a signal that it does not take.
UNSUPPORTED = ("HTTP 404", "HTTP 405", "HTTP 501", "UNIMPLEMENTED")
# Failures after which the request was not taken, so that sending it again counts nothing twice.
_PASSING = ("HTTP 429", "HTTP 502", "HTTP 503", "HTTP 504", "ConnectionError", "UNAVAILABLE")
_SERVICES = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService"}
_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*=\s*([ -~]*?)\s*", re.ASCII)
_USER_AGENT = "agenthood"


class OtlpClient:
    """A connection to one collector, for one signal."""

    def __init__(self, target: OtlpTarget) -> None:
        self._target = target
        self.timeout = 10.0  # seconds for a request, with its retries
        with suppress(ValueError):
            given = float(self._variable("TIMEOUT"))
            # The specification says milliseconds, and Python's SDK reads seconds. Programs have either.
            self.timeout = (given / 1000 if given >= 1000 else given) if 0 < given < 1e9 else self.timeout
        listed = [each for each in self._credential("HEADERS").split(",") if each.strip()]
        pairs = [found.groups() for each in listed if (found := _HEADER.fullmatch(unquote(each)))]
        self.malformed_headers = len(listed) - len(pairs)
        self._headers = {name.lower(): value for name, value in pairs}
        self._gzip = self._variable("COMPRESSION").lower() == "gzip"
        self._post = self._connect_grpc() if target.grpc else self._connect_http()

    def post(self, body: bytes, timeout: float) -> str | None:
        """One attempt. Gives a status or an error's type if it failed, which never quotes a URL or a key."""
        try:
            return self._post(body, timeout)
        except Exception as error:
            return str(error.code().name) if hasattr(error, "code") else type(error).__name__

    def deliver(self, body: bytes, timeout: float | None = None) -> str | None:
        """Post, and try again after a passing failure for as long as the timeout allows."""
        deadline, pause = time.monotonic() + (timeout or self.timeout), 0.25
        while (failure := self.post(body, max(deadline - time.monotonic(), 0.01))) in _PASSING:
            if time.monotonic() + pause >= deadline:
                break
            time.sleep(pause * SystemRandom().uniform(0.8, 1))
            pause = min(2 * pause, 4)
        return failure

    def _variable(self, name: str) -> str:
        return otlp_variable(self._target.signal, name, os.environ)

    def _credential(self, name: str) -> str:
        return self._variable(name) if self._target.trusted else ""

    def _connect_http(self) -> Callable[[bytes, float], str | None]:
        requests = import_module("requests")
        session = requests.Session()
        if not self._target.trusted or "authorization" in self._headers:
            session.auth = lambda request: request  # or it would send what ~/.netrc has
        headers = {"user-agent": _USER_AGENT, **self._headers, "content-type": "application/x-protobuf"}
        certificate, key = self._credential("CLIENT_CERTIFICATE"), self._credential("CLIENT_KEY")
        options = {
            "headers": headers | ({"content-encoding": "gzip"} if self._gzip else {}),
            "verify": self._variable("CERTIFICATE") or True,
            "cert": (certificate, key) if certificate and key else certificate or None,
            "allow_redirects": False,  # which would hand the headers to another address
        }

        def post(body: bytes, timeout: float) -> str | None:
            data = gzip.compress(body, 1) if self._gzip else body
            status = session.post(self._target.url, data, timeout=timeout, **options).status_code
            return None if 200 <= status < 300 else f"HTTP {status}"

        return post

    def _connect_grpc(self) -> Callable[[bytes, float], str | None]:
        grpc, url = import_module("grpc"), urlsplit(self._target.url)
        address = url.netloc or self._target.url
        compression = grpc.Compression.Gzip if self._gzip else None
        if url.scheme == "http" or (url.scheme != "https" and self._variable("INSECURE").lower() == "true"):
            channel = grpc.insecure_channel(address, compression=compression)
        else:
            paths = (
                self._variable("CERTIFICATE"),
                *map(self._credential, ("CLIENT_KEY", "CLIENT_CERTIFICATE")),
            )
            files = [Path(path).read_bytes() if path else None for path in paths]
            channel = grpc.secure_channel(
                address, grpc.ssl_channel_credentials(*files), compression=compression
            )
        method = f"/opentelemetry.proto.collector.{_SERVICES[self._target.signal]}/Export"

        def post(body: bytes, timeout: float) -> None:
            channel.unary_unary(method)(body, timeout=timeout, metadata=tuple(self._headers.items()))

        return post
