"""What spans and metrics share on their way out: the resource, and delivery to a collector or the console."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from opentelemetry.context import attach, detach, set_value
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.sdk.version import __version__ as sdk_version

from agenthood_exporters.otlp_client import OtlpClient
from agenthood_exporters.otlp_target import OtlpTarget

SCOPE = InstrumentationScope("agenthood", "")
# Where one of these is loaded, stdout may carry a protocol or another program's output.
_NOT_ON_STDOUT = ("agenthood.cli", "mcp.server")


class _Resource(Resource):
    __hash__ = object.__hash__  # the encoder hashes it for each span, and the SDK's hash writes JSON


def new_resource() -> Resource:
    """This process. Its own instance id lets a backend tell its deltas from those of others, and add them."""
    attributes: dict[str, Any] = {
        "telemetry.sdk.name": "opentelemetry",
        "telemetry.sdk.language": "python",
        "telemetry.sdk.version": sdk_version,
    }
    if os.environ.get("OTEL_EXPERIMENTAL_RESOURCE_DETECTORS"):
        with suppress(RuntimeError):  # detectors need threads, which cannot start at exit
            attributes.update(Resource.create().attributes)
    attributes["service.name"] = os.environ.get("DD_SERVICE") or "agenthood"
    attributes["service.instance.id"] = os.urandom(16).hex()
    return _Resource({**attributes, **OTELResourceDetector().detect().attributes})


class Output:
    """A target's collector and console."""

    def __init__(self, target: OtlpTarget) -> None:
        self._target, self._pid = target, os.getpid()
        self._client = OtlpClient(target) if target.url else None

    def send(self, items: Iterable[Any], encode: Callable[[], Any], timeout: float | None) -> str | None:
        """Print the SDK's items, and post the message that `encode` makes. Gives a failure's cause."""
        if self._target.console:
            stream = sys.stderr if any(name in sys.modules for name in _NOT_ON_STDOUT) else sys.stdout
            stream.write("".join([f"{item.to_json()}\n" for item in items]))
            stream.flush()
        if not self._client:
            return None
        if self._pid != os.getpid():  # a child must not share its parent's connection
            self._client, self._pid = OtlpClient(self._target), os.getpid()
        # The application's HTTP instrumentation must not make a span of each export.
        token = attach(set_value("suppress_instrumentation", True))
        try:
            return self._client.deliver(encode().SerializePartialToString(), timeout)
        finally:
            detach(token)
