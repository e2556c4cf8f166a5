"""What one process shares: its settings, its journal and its exporters, made on first use."""

import os
import sys
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from agenthood import config, home, system
from agenthood.guard import guard, note_fault, swallow
from agenthood.model import Record, clean_name
from agenthood.store import journal
from agenthood_exporters.counters import Counters, LabelLimit
from agenthood_exporters.otlp_target import find_otlp_target

if TYPE_CHECKING:
    from agenthood.measure.prices import PriceBook
    from agenthood.runtime.spans import Tracing
    from agenthood.store.lifetime import Lifetime
    from agenthood_exporters.statsd import StatsdExporter

When = Literal["now", "unless stalled", "last"]

FOLD_AT_BYTES = 2**20
FORK_WAIT_SECONDS = 5.0
_RETRY_SECONDS = 5.0  # before a ledger that failed is opened again


class Process:
    def __init__(self, settings: config.Config) -> None:
        self.config = settings
        self.enabled = settings.telemetry.enabled
        self.project = clean_name(home.project_name())
        self.sends_statsd = self.enabled and settings.metrics_export.type == "statsd"
        self.label_limit = LabelLimit()
        self.ingest_due = False
        self._otlp = find_otlp_target(settings.otel.endpoint, os.environ)
        self._tracing: Tracing | None = None
        self._fold_after = self._gauges_after = 0.0
        self._start_afresh()
        if settings.problems and self.enabled:
            note_fault("config", "ConfigError")

    def _start_afresh(self) -> None:
        self._journal_lock, self._statsd_lock, self._tracing_lock = (threading.RLock() for _ in range(3))
        self._journal = journal.Writer(self.config.home)
        self._statsd: tuple[StatsdExporter, Lifetime] | None = None
        self._held = False

    def after_fork(self) -> None:
        if self._statsd:
            self._statsd[0].close()
        self._start_afresh()
        if self._tracing:
            self._tracing.after_fork()

    @cached_property
    def prices(self) -> "PriceBook":
        from agenthood.measure.prices import PriceBook

        return PriceBook(self.config.prices)

    def tracing(self) -> "Tracing | None":
        """None while no span could go anywhere, so that OpenTelemetry is not even imported."""
        if self._tracing is None and (self._otlp or "opentelemetry.trace" in sys.modules):
            with self._tracing_lock, guard("spans"):
                from agenthood.runtime.spans import Tracing

                self._tracing = self._tracing or Tracing(self._otlp)
        return self._tracing

    def write(self, events: list[Record]) -> None:
        with self._journal_lock, guard("ledger"):
            self.ingest_due = self._journal.append(events) > FOLD_AT_BYTES
            if self._journal.discarded:
                note_fault("ledger", "EventsDiscarded", self._journal.discarded)
                self._journal.discarded = 0

    def fold(self) -> None:
        self.ingest_due = False
        if time.monotonic() >= self._fold_after:
            try:
                from agenthood.store.ledger import ingest_if_free

                ingest_if_free(self.config.home, self.config.metrics_export.labels)
            except Exception as error:
                self._fold_after = time.monotonic() + _RETRY_SECONDS
                swallow("ledger", error)

    def push(self, increments: Counters) -> None:
        with self._statsd_lock, guard("statsd"):
            exporter, lifetime = self.connect_statsd()
            gauges = Counters()
            changed = increments.rows("run") or increments.rows("model")
            if changed and not self._journal.unwritten and time.monotonic() >= self._gauges_after:
                try:  # gauges that the ledger cannot give are left out; the increments go regardless
                    gauges = lifetime.read(increments.rows("run"))
                except BlockingIOError:
                    pass
                except Exception as error:
                    self._gauges_after = time.monotonic() + _RETRY_SECONDS
                    swallow("ledger", error)
            exporter.push(increments, gauges)

    def connect_statsd(self) -> "tuple[StatsdExporter, Lifetime]":
        with self._statsd_lock:
            if self._statsd is None:
                from agenthood.store.lifetime import Lifetime
                from agenthood_exporters.datagrams import find_target
                from agenthood_exporters.statsd import StatsdExporter

                export = self.config.metrics_export
                target = find_target(export.host, export.port, os.environ)
                exporter = StatsdExporter(target, export.flavor, lambda reason: note_fault("statsd", reason))
                self._statsd = exporter, Lifetime(self.config.home, self.config.budgets, export.labels)
            return self._statsd

    def flush_spans(self, when: When) -> None:
        if self._tracing:
            with guard("spans"):
                self._tracing.flush(when)

    def report_loss(self) -> None:
        """Runs stay quiet, except where neither the ledger nor StatsD can tell that data was lost."""
        if self._journal.unwritten:
            self.write([])
        if (lost := self._journal.unwritten + self._journal.discarded) and not self.sends_statsd:
            with guard("ledger"):
                message = f"{lost} events could not be written to {self.config.home}; run `agenthood doctor`"
                print(f"agenthood: {message}", file=sys.stderr)

    def hold(self) -> None:
        """Before a fork: a child must not inherit another thread's open database."""
        self._held = self._statsd_lock.acquire(timeout=FORK_WAIT_SECONDS)

    def release(self) -> None:
        if self._held:
            self._held = False
            self._statsd_lock.release()


_lock = threading.RLock()
_process: Process | None = None


def current() -> Process:
    """Settings are read once per process, at its first run or call."""
    global _process
    if _process is None:
        with _lock:
            if _process is None:
                settings = None
                with guard("config"):
                    settings = config.load()
                # Settings that cannot even be loaded may hold an opt-out.
                _process = Process(
                    settings or config.Config(home.user_home(), telemetry=config.Telemetry(False))
                )
    return _process


def started() -> Process | None:
    return _process


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    if _process:
        with guard("fork"):
            _process.after_fork()


system.at_fork(
    lambda: _process.hold() if _process else None,
    lambda: _process.release() if _process else None,
    _after_fork,
)
