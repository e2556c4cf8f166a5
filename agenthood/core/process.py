"""What one process shares: its settings, its journal and its exporters, made on first use."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from agenthood import config, home, system
from agenthood.core import interpreter, threads
from agenthood.core.export import Exports
from agenthood.guard import guard, note_fault, swallow, take_faults
from agenthood.records import Record, Step, clean_name, fault
from agenthood.store.ledger import journal
from agenthood_exporters.counters import Counters

if TYPE_CHECKING:
    from agenthood.core.spans import Tracing
    from agenthood.measure.prices.book import PriceBook

INGEST_AT_BYTES = 2**20
_RETRY_SECONDS = 5.0  # before a ledger that failed is opened again
# Set by AWS Lambda, Cloud Run, Cloud Run functions, Azure Functions and Vercel, which freeze an idle process.
_SERVERLESS = "AWS_LAMBDA_FUNCTION_NAME", "K_SERVICE", "FUNCTION_TARGET", "FUNCTIONS_WORKER_RUNTIME", "VERCEL"


class Process:
    """The settings of this process, and the way from its records to the ledger and the exporters."""

    def __init__(self, settings: config.Config) -> None:
        self.config = settings
        self.enabled = settings.telemetry.enabled
        self.project = clean_name(home.project_name())
        flush = settings.otel.flush_after_run
        self.may_freeze = any(map(os.environ.get, _SERVERLESS)) if flush is None else flush
        self.finish_counting: Callable[[], None] = lambda: None  # the worker puts its own here
        self.exports = Exports(settings, before_shutdown=lambda: self.finish_counting())
        self.ingest_due = self._ingesting = self._journal_refused = False
        self._can_open_ledger = settings.ledger.enabled
        self._ingest_after = 0.0
        self._prices: PriceBook | None = None
        # A write takes an idle writer or makes one, so it never waits for another thread.
        self._writers: list[journal.Writer] = []

    def after_fork(self) -> None:
        """Forget the parent's work. SQLite's locks would mislead a child forked while the ledger is open."""
        if self._ingesting or self.exports.busy:
            self._can_open_ledger = False
        self._writers, self.ingest_due = [], False
        self.exports.after_fork()

    @property
    def prices(self) -> "PriceBook":
        """The user's prices and the list's."""
        if self._prices is None:  # not a `cached_property`, whose lock a fork could inherit
            from agenthood.measure.prices.book import PriceBook

            self._prices = PriceBook(self.config.prices, self.config.model_aliases)
        return self._prices

    def tracing(self) -> "Tracing | None":
        """None while no span could go anywhere."""
        return self.exports.tracing()

    def write(self, records: Sequence[Record]) -> None:
        """Append to the journal. What the disk refuses is tried again with the next write."""
        if not self.config.ledger.enabled:
            return
        writer = self._writers.pop() if self._writers else journal.Writer(self.config.home)
        try:
            self._journal_refused = True
            if writer.append(records) > INGEST_AT_BYTES:
                self.ingest_due = True
            self._journal_refused = False
            if writer.discarded:
                note_fault("ledger", "EventsDiscarded", writer.discarded)
                writer.discarded = 0
        except Exception as error:
            swallow("ledger", error)
        finally:
            self._writers.append(writer)

    def deliver(self, records: list[Record], written: Sequence[Record] = ()) -> None:
        """Journal records with the faults so far, and push them with those that are `written` already."""
        if records := [*records, *(fault(*key, times) for key, times in take_faults().items())]:
            self.write(records)
        increments = Counters()
        self.exports.tally(self._not_yet_pushed([*written, *records]), increments)
        if increments.families:
            can_read = self._can_open_ledger and not self._journal_refused and not sys.is_finalizing()
            self.exports.push(increments, gauges=can_read)

    def _not_yet_pushed(self, records: list[Record]) -> list[Record]:
        """Leave out what counts only once, such as a batch's result, if another process has pushed it."""
        once = [each.id for each in records if type(each) is Step and each.once]
        if once and self._can_open_ledger and self.exports.wants_metrics:
            with guard("ledger"):
                from agenthood.store.ledger.opening import claim_pushes

                ours = claim_pushes(self.config.home, once)
                return [
                    each for each in records if type(each) is not Step or not each.once or each.id in ours
                ]
        return records

    def ingest_if_due(self) -> None:
        """Move a journal that has grown into the database."""
        due, self.ingest_due = self.ingest_due, False
        if due and self._can_open_ledger and time.monotonic() >= self._ingest_after:
            try:
                from agenthood.store.ledger.opening import ingest_if_free

                self._ingesting = True
                ingest_if_free(self.config.home, self.config.metrics_export.labels)
            except Exception as error:
                self._ingest_after = time.monotonic() + _RETRY_SECONDS
                swallow("ledger", error)
            finally:
                self._ingesting = False

    def report_loss(self) -> None:
        """Runs stay quiet, except where neither the ledger nor metrics can tell that data was lost."""
        lost = 0
        for writer in list(self._writers):
            if writer.unwritten:
                with guard("ledger"):
                    writer.append([])
            lost += writer.unwritten + writer.discarded
        if lost and not self.exports.wants_metrics:
            with guard("ledger"):
                message = f"{lost} events could not be written to {self.config.home}; run `agenthood doctor`"
                print(f"agenthood: {message}", file=sys.stderr)


_only: dict[None, Process] = {}  # of threads that start at once, the first to put its own here wins
_when_enabled: list[Callable[[Process], None]] = []


def current() -> Process:
    """Settings are read once per process, at its first run or call."""
    if not _only:
        with closing(threads.Helper()) as helper:
            helper.run(_start)
    return _only[None] if _only else _start()


def _start() -> Process:
    # Settings that cannot even be loaded may hold an opt-out.
    settings = config.Config(home.user_home(), telemetry=config.Telemetry(False))
    with guard("config"):
        settings = config.load()
    made = Process(settings)
    if _only.setdefault(None, made) is made and made.enabled:
        system.at_fork(child=made.after_fork)
        interpreter.import_thread_pools()
        if settings.problems:
            note_fault("config", "ConfigError")
        for callback in _when_enabled:
            callback(made)
    return _only[None]


def when_enabled(callback: Callable[[Process], None]) -> None:
    """Call back once telemetry is known to be on, which is the time to patch or register anything."""
    if (shared := started()) is None:
        _when_enabled.append(callback)
    elif shared.enabled:
        callback(shared)


def started() -> Process | None:
    """This process's shared state, if anything has needed it yet."""
    return _only.get(None)
