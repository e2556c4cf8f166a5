"""Spans that cost the caller almost nothing: each is a stand-in until someone needs the real one."""

import atexit
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context, attach, get_current
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agenthood.guard import guard, note_fault
from agenthood.runtime.attributes import Attributes
from agenthood_exporters.otlp_target import OtlpTarget

if TYPE_CHECKING:
    from agenthood_exporters.otel import PrivateTracer

_propagator = TraceContextTextMapPropagator()
(_SPAN_KEY,) = trace.set_span_in_context(trace.INVALID_SPAN, Context())
# OpenTelemetry keeps its context in a variable, and using that directly saves the caller eight calls.
_variable = getattr(attach(get_current()), "var", None)
_get: Callable[[], Context] = _variable.get if _variable else get_current
_set: Callable[[Context], object] = _variable.set if _variable else attach


class Tracing:
    """The application's tracer provider if it has one, else a private one if OTLP is set, else none."""

    def __init__(self, otlp: OtlpTarget | None, before_shutdown: Callable[[], None]) -> None:
        self._before_shutdown = before_shutdown
        self.lock = threading.RLock()
        self._application: Tracer | None = None
        self.private: PrivateTracer | None = None
        self.inherited = extract(
            {name.lower(): os.environ.get(name, "") for name in ("TRACEPARENT", "TRACESTATE")}
        )
        self.inherited_span = trace.get_current_span(self.inherited)
        if self.application() is None and otlp:
            with guard("spans"):
                from agenthood_exporters import otel

                sender = otel.SpanSender(otlp, lambda reason, spans: note_fault("spans", reason, spans))
                self.private = otel.PrivateTracer(sender)

    def application(self) -> Tracer | None:
        if self._application is None:
            provider = trace.get_tracer_provider()
            if type(provider) not in (trace.ProxyTracerProvider, trace.NoOpTracerProvider):
                self._application = provider.get_tracer("agenthood")
                atexit.register(self._before_shutdown)  # after the provider's shutdown, so it runs first
        return self._application

    def tracer(self) -> Tracer | None:
        return self.application() or (self.private.tracer if self.private else None)

    def span(
        self,
        name: str,
        start_ns: int,
        run_span: "LazySpan | None",
        kind: str = "INTERNAL",
        parent: Context | None = None,
    ) -> "LazySpan":
        """The parent is the current span unless one is given; failing that the run's, then `TRACEPARENT`."""
        return LazySpan(self, name, start_ns, run_span, kind, parent)

    def flush(self, when: str) -> None:
        if self.private and when == "last":
            self.private.sender.shutdown()
        elif self.private and (when == "now" or not self.private.sender.stalled):
            self.private.sender.force_flush()

    def joined(self, carrier: dict[str, str]) -> Context | None:
        """The context that a request's headers name, unless a span is current already."""
        return None if trace.get_current_span().get_span_context().is_valid else extract(carrier)


class LazySpan(Span):
    """Becomes a real span when code inside it asks for anything, or else later, on the worker."""

    _inside: Context | None = None
    _real: Span | None = None

    def __init__(
        self,
        tracing: Tracing,
        name: str,
        start_ns: int,
        run_span: "LazySpan | None",
        kind: str = "INTERNAL",
        parent: Context | None = None,
    ) -> None:
        self._begun = tracing, name, start_ns, run_span, kind, _get() if parent is None else parent

    def enter(self) -> None:
        """Make this the current span, or restore what was current inside it at the last `leave`."""
        self._outside = outside = _get()
        _set(self._inside or Context({**outside, _SPAN_KEY: self}))

    def leave(self, resumable: bool = False) -> None:
        if resumable:
            self._inside = _get()
        _set(self._outside)  # `detach` logs an error when a generator ends in another task

    def finish(self, duration_us: int, attributes: Attributes, error: str = "") -> None:
        """`error` is a type's name or a code. Success stays unset: Datadog reads any status as an error."""
        tracing, name, start_ns, _, kind, _ = self._begun
        end_ns = start_ns + duration_us * 1000
        if error:
            attributes["error.type"] = error
        with tracing.lock:
            if self._real is not None:
                self._real.set_attributes(attributes)
            elif tracing.private and not tracing.application():
                times = start_ns, end_ns
                sent = tracing.private.emit(
                    name, *self._parent(), SpanKind[kind], attributes, times, bool(error)
                )
                self._real = trace.NonRecordingSpan(sent)
                return
        span = self.real(attributes)
        if error:
            span.set_status(StatusCode.ERROR)
        span.end(end_ns)

    def real(self, attributes: Attributes | None = None) -> Span:
        if self._real is None:
            with self._begun[0].lock:
                if self._real is None:
                    self._real = self._start(attributes)
        return self._real

    @property
    def started(self) -> bool:
        """Whether anything has needed the real span."""
        return self._real is not None

    def carrier(self) -> dict[str, str]:
        """`traceparent` and `tracestate`, for another process."""
        headers: dict[str, str] = {}
        _propagator.inject(headers, trace.set_span_in_context(self, Context()))
        return headers

    def _parent(self) -> tuple[Context, SpanContext]:
        tracing, _, _, run_span, _, context = self._begun
        found = trace.get_current_span(context).get_span_context()
        if not found.is_valid:
            for fallback in filter(None, (run_span, tracing.inherited_span)):
                if fallback.get_span_context().is_valid:
                    return trace.set_span_in_context(fallback, context), fallback.get_span_context()
        return context, found

    def _start(self, attributes: Attributes | None) -> Span:
        tracing, name, start_ns, _, kind, _ = self._begun
        context, parent = self._parent()
        with guard("spans"):  # samplers and processors are the application's, but we are their caller
            if tracer := tracing.tracer():
                return tracer.start_span(name, context, SpanKind[kind], attributes, start_time=start_ns)
        return trace.NonRecordingSpan(parent)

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
