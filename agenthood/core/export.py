"""How a process's metrics and spans leave it: by StatsD, OTLP or the application's providers."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from agenthood.config import Config
from agenthood.core.attributes import provider_name
from agenthood.core.threads import Lock
from agenthood.guard import guard, note_fault, swallow
from agenthood.records import Record, steps_of
from agenthood.store.ledger.tally import tally
from agenthood_exporters import sender
from agenthood_exporters.counters import INPUT_TOKENS, OPERATION_TIME, OUTPUT_TOKENS, Counters, LabelLimit
from agenthood_exporters.otlp_target import OtlpTarget, Signal, exporters_named, find_otlp_target
from agenthood_exporters.sender import Sender

if TYPE_CHECKING:
    from agenthood.core.spans import Tracing
    from agenthood.store.ledger.lifetime import Lifetime
    from agenthood_exporters.otel_metrics import ApplicationMetrics
    from agenthood_exporters.otlp_metrics import OtlpMetrics
    from agenthood_exporters.statsd import StatsdExporter

When = Literal["now", "unless stalled", "last"]

_RETRY_SECONDS = 5.0  # before a ledger that failed is opened again


def wants_otel_metrics(settings: Config) -> bool:
    """Beside StatsD or Prometheus only if a variable asks, as one backend could get each count twice."""
    named = exporters_named("metrics", os.environ)
    asked = bool(named or os.environ.get("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"))
    return "none" not in named and (asked or settings.metrics_export.type == "none")


def otlp_target(settings: Config, signal: Signal) -> OtlpTarget | None:
    """Where a signal goes when the application has no provider for it."""
    if signal == "metrics" and not wants_otel_metrics(settings):
        return None
    return find_otlp_target(settings.otel.endpoint, os.environ, signal, settings.otel_endpoint_trusted)


def _force_flush(providers: list[Any], timeout: float | None) -> None:
    for provider in dict.fromkeys(providers):
        provider.force_flush()


class Exports:
    """One process's exporters, each made at its first use or by `prepare`.

    `before_shutdown` is run at exit, ahead of the shutdown of the application's providers.
    """

    def __init__(self, settings: Config, before_shutdown: Callable[[], object]) -> None:
        self._settings, self._before_shutdown = settings, before_shutdown
        self._exported, self._limit = settings.metrics_export.labels, LabelLimit()
        self._sends_statsd = settings.metrics_export.type == "statsd"
        self._otel_wanted = wants_otel_metrics(settings)
        self._span_target, self._metric_target = (
            otlp_target(settings, "traces"),
            otlp_target(settings, "metrics"),
        )
        self._tracing: Tracing | None = None
        self._application: ApplicationMetrics | None = None
        self._meter_provider: Any = None
        self._gauges_after, self._shutting_down = 0.0, False
        self._flusher = Sender(_force_flush, lambda *_: None)  # a provider's own flush may ignore its timeout
        self.after_fork()

    def after_fork(self) -> None:
        """Forget the parent's connections. This only assigns, so it is safe in a fork hook."""
        self._lock = Lock()
        self._statsd: StatsdExporter | None = None
        self._otlp: OtlpMetrics | None = None
        self._lifetime: Lifetime | None = None
        self.busy = False  # a thread has the ledger open
        self._connected = False
        self.ready = not (self._sends_statsd or self._span_target or self._metric_target)
        if self._tracing:
            self._tracing.after_fork()

    def prepare(self) -> None:
        """Do the slow imports now, so that a caller's first push or span need not."""
        if not self.ready:
            self._lock.run(self._connect)
            if self._span_target and (tracing := self.tracing()) and not tracing.application():
                tracing.private()
            self.ready = True

    def tracing(self) -> "Tracing | None":
        """None while no span could go anywhere, so that OpenTelemetry is not even imported."""
        if self._tracing is None and (self._span_target or "opentelemetry.trace" in sys.modules):
            with guard("spans"):
                from agenthood.core.spans import Tracing

                made = Tracing(self._span_target, self._shut_down)
                self._tracing = self._tracing or made
                self._has_meter_provider()
        return self._tracing

    @property
    def wants_metrics(self) -> bool:
        """Whether increments go anywhere."""
        return self._sends_statsd or self._sends_otel_metrics()

    def tally(self, records: Sequence[Record], increments: Counters) -> None:
        """Add priced records to the increments of a later push."""
        if self.wants_metrics:
            tally(records, increments, self._limit, self._exported)
        for step in steps_of(records) if self._sends_otel_metrics() else ():
            if step.scope == "model":
                own = step.name or "chat", provider_name(step.provider), step.model, step.error
                labels = self._limit("gen_ai", own)
                if step.duration_us is not None:
                    increments.observe("gen_ai", labels, step.duration_us, OPERATION_TIME)
                if step.total_tokens:
                    increments.observe("gen_ai", labels, step.usage.prompt, INPUT_TOKENS)
                    increments.observe("gen_ai", labels, step.usage.output, OUTPUT_TOKENS)

    def push(self, increments: Counters, gauges: bool = True) -> None:
        """Send increments everywhere. With `gauges`, the ledger's values for their members go too."""
        if not self._lock.run(lambda: self._push(increments, gauges)):
            self._push(increments, False)

    def flush(self, when: When) -> None:
        """Wait for queued spans and metrics to leave.

        Before a freeze, or an end with no exit handler, that includes the application's providers.
        """
        senders: list[Sender[Any]] = [self._otlp.sender] if self._otlp else []
        senders += self._tracing.senders() if self._tracing else []
        providers = self._tracing and self._tracing.provider, self._meter_provider
        with guard("spans"):
            for provider in providers if when != "now" and not self._shutting_down else ():
                if hasattr(provider, "force_flush") and not self._flusher.stalled:
                    self._flusher.put(provider)
            sender.flush(
                [each for each in (*senders, self._flusher) if when != "unless stalled" or not each.stalled]
            )
            for each in senders if when == "last" else ():
                each.give_up()

    def _shut_down(self) -> None:
        self._shutting_down = True
        self._before_shutdown()

    def _push(self, increments: Counters, with_gauges: bool) -> None:
        self._connect()
        gauges = self._read_gauges(increments) if with_gauges else Counters()
        if self._statsd:
            with guard("statsd"):
                self._statsd.push(increments, gauges)
        if otel := self._application or self._otlp:
            with guard("otel_metrics"):
                otel.push(increments, gauges)

    def _sends_otel_metrics(self) -> bool:
        return self._has_meter_provider() or self._metric_target is not None

    def _has_meter_provider(self) -> bool:
        if self._meter_provider is None and self._otel_wanted:
            find = getattr(sys.modules.get("opentelemetry.metrics"), "get_meter_provider", None)
            # The API's own providers only stand in for a real one.
            if find and not type(provider := find()).__module__.startswith("opentelemetry.metrics"):
                self._meter_provider = provider
                atexit.register(self._shut_down)  # after the provider's shutdown, so it runs first
        return self._meter_provider is not None

    def _connect(self) -> None:
        first = not self._connected
        if first and self._sends_statsd and not self._statsd:
            with guard("statsd"):
                from agenthood_exporters.datagrams import find_target
                from agenthood_exporters.statsd import StatsdExporter

                export = self._settings.metrics_export
                target = find_target(export.host, export.port, os.environ)
                self._statsd = StatsdExporter(
                    target, export.flavor, partial(note_fault, "statsd"), self._exported
                )
        with guard("otel_metrics"):
            if self._has_meter_provider() and not self._application:
                from agenthood_exporters.otel_metrics import ApplicationMetrics

                self._application = ApplicationMetrics(
                    self._meter_provider.get_meter("agenthood"), self._exported
                )
            elif first and self._metric_target and not self._application:
                from agenthood_exporters.otlp_metrics import OtlpMetrics

                self._otlp = OtlpMetrics(
                    self._metric_target, partial(note_fault, "otel_metrics"), self._exported
                )
        self._connected = True  # last, so that an interrupted import is tried again

    def _read_gauges(self, increments: Counters) -> Counters:
        """Gauges that the ledger cannot give are left out, and the increments go regardless."""
        members = {labels[0] for family in ("run", "model") for labels in increments.rows(family)}
        if members and time.monotonic() >= self._gauges_after:
            try:
                from agenthood.store.ledger.lifetime import Lifetime

                settings, self.busy = self._settings, True
                self._lifetime = self._lifetime or Lifetime(settings.home, settings.budgets, self._exported)
                return self._lifetime.read(members)
            except BlockingIOError:
                pass
            except Exception as error:
                self._gauges_after = time.monotonic() + _RETRY_SECONDS
                swallow("ledger", error)
            finally:
                self.busy = False
        return Counters()
