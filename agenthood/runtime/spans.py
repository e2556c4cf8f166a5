"""Spans that cost the caller almost nothing: each is a stand-in until someone needs the real one."""

import atexit
import os
import threading
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context, attach, get_current
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agenthood.guard import guard, note_fault
from agenthood.runtime import recorder
from agenthood.runtime.attributes import Attributes
from agenthood.runtime.process import When
from agenthood_exporters.otlp_target import OtlpTarget

if TYPE_CHECKING:
    from agenthood_exporters.otel import SpanSender

_propagator = TraceContextTextMapPropagator()
(_SPAN_KEY,) = trace.set_span_in_context(trace.INVALID_SPAN, Context())


class Tracing:
    """The application's tracer provider if it has one, else a private one if OTLP is set, else none."""

    def __init__(self, otlp: OtlpTarget | None) -> None:
        self.lock = threading.RLock()
        self._application: Tracer | None = None
        self._private: Tracer | None = None
        self._sender: SpanSender | None = None
        self.inherited = extract(
            {name.lower(): os.environ.get(name, "") for name in ("TRACEPARENT", "TRACESTATE")}
        )
        if self.tracer() is None and otlp:
            with guard("spans"):
                from agenthood_exporters import otel

                self._sender = otel.SpanSender(otlp, lambda reason, spans: note_fault("spans", reason, spans))
                self._private = otel.private_provider(self._sender).get_tracer("agenthood")

    def tracer(self) -> Tracer | None:
        if self._application is None:
            provider = trace.get_tracer_provider()
            if isinstance(provider, (trace.ProxyTracerProvider, trace.NoOpTracerProvider)):
                return self._private
            self._application = provider.get_tracer("agenthood")
            atexit.register(recorder.flush)  # registered after the provider's shutdown, so it runs before it
        return self._application

    def span(
        self,
        name: str,
        start_ns: int,
        run_span: "LazySpan | None",
        kind: str = "INTERNAL",
        parent: Context | None = None,
    ) -> "LazySpan":
        """The parent is the current span unless one is given; failing that the run's, then `TRACEPARENT`."""
        return LazySpan(self, name, start_ns, run_span, kind, get_current() if parent is None else parent)

    def flush(self, when: When) -> None:
        if self._sender and when == "last":
            self._sender.shutdown()
        elif self._sender and (when == "now" or not self._sender.stalled):
            self._sender.force_flush()

    def after_fork(self) -> None:
        self.lock = threading.RLock()
        if self._sender:
            self._sender.after_fork()


class LazySpan(Span):
    """Becomes a real span when code inside it asks for anything, or else later, on the worker."""

    def __init__(
        self,
        tracing: Tracing,
        name: str,
        start_ns: int,
        run_span: "LazySpan | None",
        kind: str,
        parent: Context,
    ) -> None:
        self._tracing, self._name, self._start_ns = tracing, name, start_ns
        self._run_span, self._kind, self._parent = run_span, kind, parent
        self._inside: Context | None = None
        self._real: Span | None = None

    def enter(self) -> None:
        """Make this the current span, or restore what was current inside it at the last `leave`."""
        self._outside = outside = get_current()
        attach(self._inside or Context({**outside, _SPAN_KEY: self}))

    def leave(self, resumable: bool = False) -> None:
        if resumable:
            self._inside = get_current()
        attach(self._outside)  # `detach` logs an error when a generator ends in another task

    def finish(self, duration_us: int, attributes: Attributes, error: str = "") -> None:
        """`error` is a type's name or a code. Success stays unset: Datadog reads any status as an error."""
        if error:
            attributes["error.type"] = error
        if self._real is not None:
            self._real.set_attributes(attributes)
        span = self.real(attributes)
        if error:
            span.set_status(StatusCode.ERROR)
        span.end(self._start_ns + duration_us * 1000)

    def real(self, attributes: Attributes | None = None) -> Span:
        if self._real is None:
            with self._tracing.lock:
                if self._real is None:
                    self._real = self._start(attributes)
        return self._real

    def carrier(self) -> dict[str, str]:
        """`traceparent` and `tracestate`, for another process."""
        headers: dict[str, str] = {}
        _propagator.inject(headers, trace.set_span_in_context(self, Context()))
        return headers

    def _start(self, attributes: Attributes | None) -> Span:
        parent = self._parent
        for fallback in (self._run_span, trace.get_current_span(self._tracing.inherited)):
            if fallback is not None and not trace.get_current_span(parent).get_span_context().is_valid:
                parent = trace.set_span_in_context(fallback, parent)
        with guard("spans"):  # samplers and processors are the application's, but we are their caller
            if tracer := self._tracing.tracer():
                return tracer.start_span(
                    self._name, parent, SpanKind[self._kind], attributes, start_time=self._start_ns
                )
        return trace.NonRecordingSpan(trace.get_current_span(parent).get_span_context())

    def get_span_context(self) -> SpanContext:
        return self.real().get_span_context()

    def is_recording(self) -> bool:
        return self.real().is_recording()

    def end(self, end_time: int | None = None) -> None:
        """The call's end ends the span."""

    def set_attribute(self, *args: Any, **kwargs: Any) -> None:
        self.real().set_attribute(*args, **kwargs)

    def set_attributes(self, *args: Any, **kwargs: Any) -> None:
        self.real().set_attributes(*args, **kwargs)

    def add_event(self, *args: Any, **kwargs: Any) -> None:
        self.real().add_event(*args, **kwargs)

    def add_link(self, *args: Any, **kwargs: Any) -> None:
        self.real().add_link(*args, **kwargs)

    def update_name(self, *args: Any, **kwargs: Any) -> None:
        self.real().update_name(*args, **kwargs)

    def set_status(self, *args: Any, **kwargs: Any) -> None:
        self.real().set_status(*args, **kwargs)

    def record_exception(self, *args: Any, **kwargs: Any) -> None:
        self.real().record_exception(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.real(), name)  # such as the SDK's `name` and `attributes`


def extract(carrier: dict[str, str]) -> Context:
    return _propagator.extract(carrier, Context())
