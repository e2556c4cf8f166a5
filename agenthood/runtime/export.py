"""How one process's increments and spans leave it."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

from agenthood.config import Config
from agenthood.guard import guard, note_fault, swallow
from agenthood.model import Record
from agenthood.runtime.threads import Lock
from agenthood.store.tally import tally
from agenthood_exporters.counters import Counters, LabelLimit
from agenthood_exporters.otlp_target import find_otlp_target

if TYPE_CHECKING:
    from agenthood.runtime.spans import Tracing
    from agenthood.store.lifetime import Lifetime
    from agenthood_exporters.statsd import StatsdExporter

_RETRY_SECONDS = 5.0  # before a ledger that failed is opened again


class Exports:
    """A process's exporters, each made on first use."""

    def __init__(self, settings: Config, before_shutdown: Callable[[], None]) -> None:
        self._config, self._before_shutdown = settings, before_shutdown
        self.wants_metrics = settings.telemetry.enabled and settings.metrics_export.type == "statsd"
        self._otlp = find_otlp_target(settings.otel.endpoint, os.environ)
        self._limit, self._gauges_after = LabelLimit(), 0.0
        self.after_fork()

    def after_fork(self) -> None:
        """Start afresh: a child must share no connection or thread."""
        self._lock, self.busy = Lock(), False
        self._statsd: tuple[StatsdExporter, Lifetime] | None = None
        self._tracing: Tracing | None = None

    @property
    def ready(self) -> bool:
        """Whether `prepare` has nothing to do."""
        return not self.wants_metrics or self._statsd is not None

    def prepare(self) -> None:
        """Do the slow imports, and start to resolve the host's name."""
        if not self.ready:
            with guard("statsd"):
                self._lock.run(self._connect)

    def tracing(self) -> "Tracing | None":
        """None while no span could go anywhere, so that OpenTelemetry is not even imported."""
        if self._tracing is None and (self._otlp or "opentelemetry.trace" in sys.modules):
            with guard("spans"):
                from agenthood.runtime.spans import Tracing

                made = Tracing(self._otlp, self._before_shutdown)
                self._tracing = self._tracing or made
        return self._tracing

    def tally(self, records: Iterable[Record], increments: Counters) -> None:
        """Add priced records to the increments of the next push."""
        if self.wants_metrics:
            tally(records, increments, self._limit, self._config.metrics_export.labels)

    def push(self, increments: Counters, gauges: bool = True) -> None:
        """Send increments, with the ledger's lifetime values if `gauges`."""
        with guard("statsd"):
            if not self._lock.run(lambda: self._push(increments, gauges)):
                self._push(increments, False)

    def flush(self, when: Literal["now", "unless stalled", "last"]) -> None:
        """Wait for spans to leave."""
        if self._tracing:
            with guard("spans"):
                self._tracing.flush(when)

    def _push(self, increments: Counters, with_gauges: bool) -> None:
        exporter, lifetime = self._connect()
        gauges = Counters()
        changed = increments.rows("run") or increments.rows("model")
        if changed and with_gauges and time.monotonic() >= self._gauges_after:
            self.busy = True
            try:  # gauges that the ledger cannot give are left out; the increments go regardless
                gauges = lifetime.read(increments.rows("run"))
            except BlockingIOError:
                pass
            except Exception as error:
                self._gauges_after = time.monotonic() + _RETRY_SECONDS
                swallow("ledger", error)
            finally:
                self.busy = False
        exporter.push(increments, gauges)

    def _connect(self) -> "tuple[StatsdExporter, Lifetime]":
        if self._statsd is None:
            from agenthood.store.lifetime import Lifetime
            from agenthood_exporters.datagrams import find_target
            from agenthood_exporters.statsd import StatsdExporter

            export = self._config.metrics_export
            target = find_target(export.host, export.port, os.environ)
            exporter = StatsdExporter(target, export.flavor, lambda reason: note_fault("statsd", reason))
            self._statsd = exporter, Lifetime(self._config.home, self._config.budgets, export.labels)
        return self._statsd
