"""Send the OTLP collector an empty batch, through the exporter that real spans take."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from http import HTTPStatus
from queue import Empty, SimpleQueue

from agenthood.config import Config
from agenthood.doctor.finding import Finding
from agenthood.doctor.settings import without_secrets
from agenthood_exporters.otlp_target import OtlpTarget, find_otlp_target

ANSWER_WAIT = 5.0  # seconds
_KEY = "check the API key in OTEL_EXPORTER_OTLP_HEADERS"
_PATH = "check the endpoint's path; OTLP over HTTP is usually on port 4318, at /v1/traces"
_HEADERS = "a malformed header"
_FIXES = {
    **dict.fromkeys(("HTTP 401", "HTTP 403", "UNAUTHENTICATED", "PERMISSION_DENIED"), _KEY),
    **dict.fromkeys(("HTTP 404", "HTTP 405"), _PATH),
    _HEADERS: "write OTEL_EXPORTER_OTLP_HEADERS as name=value,name=value, with values URL-encoded",
    "SSLError": "check the scheme, and OTEL_EXPORTER_OTLP_CERTIFICATE for a private authority",
    "ModuleNotFoundError": "install agenthood-sidecar[grpc], or unset OTEL_EXPORTER_OTLP_PROTOCOL",
}
_STATUSES = {key: f"HTTP {status.value}" for status in HTTPStatus for key in (status.value, status.phrase)}


def check_spans(config: Config) -> Iterator[Finding]:
    target = find_otlp_target(config.otel.endpoint, os.environ)
    if not config.telemetry.enabled:
        yield Finding("note", "not checked, since telemetry is off")
    elif target is None:
        yield Finding(
            "note", "no OTLP endpoint is set; spans go to your program's tracer provider, if it has one"
        )
    elif cause := _probe(target):
        fix = _FIXES.get(cause, "start the collector there, or correct the endpoint and its protocol")
        yield Finding("fail", f"a test export to {without_secrets(target.url)} failed: {cause}", fix)
    else:
        yield Finding("ok", f"{without_secrets(target.url)} accepted an empty batch")


class _Causes(logging.Handler):
    """The exporter tells why it failed only in its log, whose text may quote a URL or a header."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: SimpleQueue[str | None] = SimpleQueue()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "opentelemetry.util.re":
            self.heard.put(_HEADERS)
        elif cause := next(filter(None, map(_name, record.args or ())), None):
            self.heard.put(cause)


def _name(argument: object) -> str | None:
    if isinstance(argument, Exception):
        return type(argument).__name__
    if isinstance(argument, Enum):  # a gRPC status
        return argument.name
    return _STATUSES.get(argument) if isinstance(argument, int | str) else None


def _probe(target: OtlpTarget) -> str | None:
    """Why the export failed, as soon as that is known: the exporter would go on to retry."""
    from agenthood_exporters.otel import new_exporter

    causes = _Causes()
    logging.getLogger("opentelemetry").addHandler(causes)  # for good, since retries may log later
    try:
        exporter = new_exporter(target)
    except Exception as error:
        return type(error).__name__

    def export() -> None:
        accepted = False
        with suppress(Exception):
            accepted = exporter.export([]).name == "SUCCESS"
        causes.heard.put(None if accepted else "it was not accepted")

    threading.Thread(target=export, daemon=True).start()
    try:
        return causes.heard.get(timeout=ANSWER_WAIT)
    except Empty:
        return f"no answer in {ANSWER_WAIT:.0f} seconds"
