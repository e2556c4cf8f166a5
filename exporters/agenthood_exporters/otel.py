"""A private tracer that sends over OTLP, for programs that have no tracer provider of their own.

The SDK's batch processor drops spans without a count and holds up exit for as long as the exporter
retries, so the queue is kept here.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from random import SystemRandom

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.util.types import Attributes

from agenthood_exporters.otlp_target import OtlpTarget

MAX_QUEUED, BATCH = 32_768, 512
INTERVAL, _LULL = 1.0, 0.02
PATIENCE, MAX_WAIT = 0.7, 10.0  # seconds that a flush waits without progress, and in all
SCOPE = "agenthood"
_THREAD = "agenthood-spans"
_SAMPLED, _UNSAMPLED = TraceFlags(TraceFlags.SAMPLED), TraceFlags(TraceFlags.DEFAULT)
_FAILED, _UNSET = Status(StatusCode.ERROR), Status(StatusCode.UNSET)


class SpanSender(SpanProcessor):
    _sending: int  # the spans in the exporter's hands

    def __init__(self, target: OtlpTarget, dropped: Callable[[str, int], None]) -> None:
        self._target, self._dropped = target, dropped
        self._exporter = new_exporter(target)  # now, since imports can fail at interpreter shutdown
        self._start_afresh()

    def on_end(self, span: ReadableSpan) -> None:
        if len(self._queue) >= MAX_QUEUED:
            self._dropped("QueueFull", 1)
            return
        self._queue.append(span)
        if len(self._queue) == MAX_QUEUED // 4:
            self._wake.set()

    def force_flush(self, timeout_millis: int = 0) -> bool:
        """Wait for as long as the collector keeps taking batches."""
        give_up = time.monotonic() + MAX_WAIT
        with self._progress:
            while self._queue or self._sending:
                self._wake.set()
                if not self._progress.wait(PATIENCE) or self._failed or time.monotonic() > give_up:
                    self.stalled = True
                    return False
        return True

    def shutdown(self) -> None:
        if not self.force_flush():
            with self._progress:
                lost, self._sending = len(self._queue) + self._sending, 0
                self._queue.clear()
            if lost:
                self._dropped("UnsentAtExit", lost)

    def after_fork(self) -> None:
        """The parent sends what was queued, over connections that the child must not share."""
        self._exporter = new_exporter(self._target)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._queue: deque[ReadableSpan] = deque()
        self._wake, self._progress = threading.Event(), threading.Condition()
        self._sending, self._failed = 0, False
        self.stalled = False  # a flush gave up, and no batch has gone through since
        with suppress(RuntimeError):  # no new threads at shutdown: the spans are then counted as unsent
            threading.Thread(target=self._send_forever, name=_THREAD, daemon=True).start()

    def _send_forever(self) -> None:
        while True:
            self._wake.wait(INTERVAL)
            self._wait_for_lull()
            self._wake.clear()
            while self._queue:
                self._send_batch()

    def _wait_for_lull(self) -> None:
        """Encoding beside a thread that counts tokens costs twice the CPU, in handing over the GIL."""
        for _ in range(int(INTERVAL / _LULL)):
            queued = len(self._queue)
            if not queued or self._wake.wait(_LULL) or len(self._queue) == queued:
                return

    def _send_batch(self) -> None:
        with self._progress:
            batch = [self._queue.popleft() for _ in range(min(BATCH, len(self._queue)))]
            self._sending = len(batch)
        try:
            failed = self._exporter.export(batch) is not SpanExportResult.SUCCESS
        except Exception:
            failed = True
        with self._progress:
            if failed and self._sending:
                self._dropped("ExportFailed", self._sending)
            self._sending, self._failed, self.stalled = 0, failed, self.stalled and failed
            self._progress.notify_all()


class _Ids(IdGenerator):
    """The SDK's default draws on `random`, which would change a seeded program's results and repeat ids."""

    def generate_span_id(self) -> int:
        return int.from_bytes(os.urandom(8)) or 1

    def generate_trace_id(self) -> int:
        return int.from_bytes(os.urandom(16)) or 1


def new_exporter(target: OtlpTarget) -> SpanExporter:
    transport = "grpc" if target.grpc else "http"
    module = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
    for logger in (module.__name__, "opentelemetry.exporter.otlp.proto.grpc.exporter"):
        logging.getLogger(logger).addFilter(_from_elsewhere)
    exporter: SpanExporter = module.OTLPSpanExporter(endpoint=target.url)
    if not target.grpc and (client := getattr(exporter, "_client", None)):
        # Its jitter would draw on the program's `random` at every export.
        client._compute_backoff = lambda retry: 2**retry * SystemRandom().uniform(0.8, 1.2)
    return exporter


class _Resource(Resource):
    __hash__ = object.__hash__  # the encoder hashes it for each span, and the SDK's hash writes JSON


class PrivateTracer:
    def __init__(self, sender: SpanSender) -> None:
        self.sender = sender
        named = os.environ.get("OTEL_SERVICE_NAME") or "service.name" in os.environ.get(
            "OTEL_RESOURCE_ATTRIBUTES", ""
        )
        found = Resource.create(
            {} if named else {"service.name": os.environ.get("DD_SERVICE") or "agenthood"}
        )
        self._resource, self._scope = (
            _Resource(found.attributes, found.schema_url),
            InstrumentationScope(SCOPE, ""),
        )
        self._provider = TracerProvider(resource=self._resource, shutdown_on_exit=False, id_generator=_Ids())
        self._provider.add_span_processor(sender)
        self.tracer = self._provider.get_tracer(SCOPE)

    def emit(
        self,
        name: str,
        context: Context,
        parent: SpanContext,
        kind: SpanKind,
        attributes: Attributes,
        times: tuple[int, int],
        failed: bool,
    ) -> SpanContext:
        """Send a span that is over already, at a third of the cost of starting and ending a live one."""
        ids, has_parent = self._provider.id_generator, parent.is_valid
        trace_id = parent.trace_id if has_parent else ids.generate_trace_id()
        sampling = self._provider.sampler.should_sample(context, trace_id, name, kind)
        flags = _SAMPLED if sampling.decision is Decision.RECORD_AND_SAMPLE else _UNSAMPLED
        own = SpanContext(trace_id, ids.generate_span_id(), False, flags, sampling.trace_state)
        if flags is _SAMPLED:
            span = ReadableSpan(
                name,
                own,
                parent if has_parent else None,
                self._resource,
                attributes,
                kind=kind,
                status=_FAILED if failed else _UNSET,
                start_time=times[0],
                end_time=times[1],
                instrumentation_scope=self._scope,
            )
            self.sender.on_end(span)
        return own


def _from_elsewhere(record: logging.LogRecord) -> bool:
    """Failed exports are counted, not logged. The application's own exporters still log theirs."""
    return threading.current_thread().name != _THREAD
