"""Spans that cost the caller almost nothing: each is a stand-in until someone needs the real one."""

import atexit
import os
from _thread import RLock
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from opentelemetry import trace
from opentelemetry.context import Context, attach, get_current
from opentelemetry.trace import Span, SpanContext, SpanKind, StatusCode, TraceFlags, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agenthood.core.attributes import Attributes
from agenthood.core.ids import random_id
from agenthood.guard import guard, note_fault
from agenthood_exporters.otlp_target import OtlpTarget

if TYPE_CHECKING:
    from agenthood_exporters.otlp_spans import PrivateTracer
    from agenthood_exporters.sender import Sender

_FLAGS, _NO_CONTEXT = (TraceFlags(TraceFlags.DEFAULT), TraceFlags(TraceFlags.SAMPLED)), Context()
_propagator = TraceContextTextMapPropagator()
(_SPAN_KEY,) = trace.set_span_in_context(trace.INVALID_SPAN, Context())
# OpenTelemetry keeps its context in a variable, and using that directly saves the caller eight calls.
_variable = getattr(attach(get_current()), "var", None)
_get: Callable[[], Context] = _variable.get if _variable else get_current
_set: Callable[[Context], object] = _variable.set if _variable else attach


class Finishable(Protocol):
    """The span of a call: ours, or another library's that gets our figures."""

    def finish(self, duration_us: int, attributes: Attributes, error: str = "") -> None:
        """End it, with what was measured."""

    def discard(self) -> None:
        """Let go of it, as its call is not recorded."""


class Tracing:
    """The application's tracer provider if it has one, else a private tracer if spans have a target."""

    def __init__(self, target: OtlpTarget | None, before_shutdown: Callable[[], object]) -> None:
        self.target, self._before_shutdown = target, before_shutdown
        self.provider: trace.TracerProvider | None = None
        self._application: Tracer | None = None
        self._own_sampler = bool(os.environ.get("OTEL_TRACES_SAMPLER"))
        self.inherited_span = trace.get_current_span(_from_variables(os.environ))
        self._private: dict[
            None, PrivateTracer | None
        ] = {}  # of threads that make one at once, the first wins
        if not self.application():
            self.private()

    def after_fork(self) -> None:
        """Forget the parent's queue."""
        for sender in self.senders():
            sender.forget()
        self._private = {}

    def application(self) -> Tracer | None:
        """The application's tracer, once it has set a provider."""
        if self._application is None:
            provider = trace.get_tracer_provider()
            if type(provider) not in (trace.ProxyTracerProvider, trace.NoOpTracerProvider):
                self.provider, self._application = provider, provider.get_tracer("agenthood")
                atexit.register(self._before_shutdown)  # after the provider's shutdown, so it runs first
        return self._application

    def private(self) -> "PrivateTracer | None":
        """Our own tracer."""
        if not self._private and self.target:
            with guard("spans"):
                from agenthood_exporters.otlp_spans import PrivateTracer

                self._private.setdefault(None, PrivateTracer(self.target, partial(note_fault, "spans")))
        return self._private.setdefault(None, None)

    def is_on(self) -> bool:
        """Whether spans go anywhere."""
        return bool(self.application() or self.target)

    def senders(self) -> "list[Sender[Any]]":
        """The private tracer's queue, if there is one."""
        return [private.sender for private in self._private.values() if private]

    def new_ids(self, name: str, context: Context, parent: SpanContext) -> SpanContext:
        """A private span's ids. The SDK's come from `random`, which would change a seeded program."""
        trace_id = parent.trace_id if parent.is_valid else random_id(128) or 1
        sampled = parent.trace_flags.sampled or not parent.is_valid
        if self._own_sampler and (private := self.private()):
            sampled = private.is_sampled(context, trace_id, name)
        return SpanContext(trace_id, random_id(64) or 1, False, _FLAGS[sampled], parent.trace_state)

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

    @contextmanager
    def continuing(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Inside this, spans are in the trace that another process's variables name."""
        outside = _get()
        _set(_from_variables(variables))
        try:
            yield
        finally:
            _set(outside)

    def request_span(self, name: str, start_ns: int, carrier: dict[str, str]) -> "LazySpan":
        """The span of a request's run. `carrier` holds the request's trace headers."""
        return RequestSpan(self, name, start_ns, carrier)

    def enter_span(self, name: str, start_ns: int, run_span: "LazySpan | None") -> "LazySpan":
        """`span` and `enter` in one call, for a tool's caller, who would wait twice as long for three."""
        span = object.__new__(LazySpan)
        span._outside = outside = _get()
        span._begun = self, name, start_ns, run_span, "INTERNAL", outside
        _set(Context({**outside, _SPAN_KEY: span}))
        return span


class LazySpan(Span):
    """Becomes a real span when code inside it asks for anything, or else when it is finished."""

    _inside: Context | None = None
    _outside: Context | None = None
    _real: Span | None = None
    _ids: SpanContext | None = None  # a private span's, which it can have before it is real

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
        _set(Context({**outside, _SPAN_KEY: self}) if self._inside is None else self._inside)

    def leave(self, resumable: bool = False) -> None:
        """Make current again what was before `enter`."""
        if self._outside is not None:  # else an interrupt came before `enter`, or after an earlier `leave`
            if resumable:
                self._inside = _get()
            _set(self._outside)  # `detach` logs an error when a generator ends in another task
            self._outside = None

    def start(self, attributes: Attributes) -> None:
        """Begin now if the span is the application's, whose sampler and processors expect that."""
        if self._begun[0].application():
            self.real(attributes)
        elif self._is_private():
            self.get_span_context()  # so that a forked child has the same ids

    @property
    def started(self) -> bool:
        """Whether anything has needed the real span, or its ids."""
        return self._real is not None or self._ids is not None

    def finish(self, duration_us: int, attributes: Attributes, error: str = "") -> None:
        """`error` is a type's name or a code. Success stays unset: Datadog reads any status as an error."""
        tracing, name, start_ns, _, kind, _ = self._begun
        times = start_ns, start_ns + duration_us * 1000
        if error:
            attributes["error.type"] = error
        private = tracing.private() if self._is_private() else None
        with self._lock:
            if self._real is not None:
                self._real.set_attributes(attributes)
            elif private:
                context, parent = self._parent()
                ids = self._ids = self._ids or tracing.new_ids(name, context, parent)
                self._real = trace.NonRecordingSpan(ids)
                private.emit(name, ids, parent, SpanKind[kind], attributes, times, bool(error))
        span = self.real(attributes)
        if error:
            span.set_status(StatusCode.ERROR)
        span.end(times[1])
        # Without this, each run that starts the next would keep all the earlier ones alive.
        self._begun, self._inside = (tracing, name, start_ns, None, kind, _NO_CONTEXT), None

    def discard(self) -> None:
        """Nothing has been sent, so there is nothing to undo."""

    def real(self, attributes: Attributes | None = None) -> Span:
        """The SDK's span, which is started now if it has not been."""
        if self._real is None:
            with self._lock:
                if self._real is None:
                    self._real = self._start(attributes)
        return self._real

    def carrier(self) -> dict[str, str]:
        """`traceparent` and `tracestate`, for another process."""
        headers: dict[str, str] = {}
        _propagator.inject(headers, trace.set_span_in_context(self, Context()))
        return headers

    def adopts(self, parent: SpanContext) -> bool:
        """Whether a run's call that has this parent is to be under the run's span instead."""
        return False

    @property
    def _lock(self) -> RLock:
        """Made at its first use, which spares a tool's caller."""
        lock: RLock = vars(self).get("_own_lock") or vars(self).setdefault("_own_lock", RLock())
        return lock

    def _parent(self) -> tuple[Context, SpanContext]:
        tracing, _, _, run_span, _, context = self._begun
        found = trace.get_current_span(context).get_span_context()
        if not found.is_valid or (run_span and run_span.adopts(found)):
            for fallback in filter(None, (run_span, tracing.inherited_span)):
                if fallback.get_span_context().is_valid:
                    return trace.set_span_in_context(fallback, context), fallback.get_span_context()
        return context, found

    def _is_private(self) -> bool:
        tracing = self._begun[0]
        return self._ids is not None or (tracing.target is not None and not tracing.application())

    def _start(self, attributes: Attributes | None) -> Span:
        tracing, name, start_ns, _, kind, _ = self._begun
        context, parent = self._parent()
        with guard("spans"):  # samplers and processors are the application's, but we are their caller
            if self._is_private() and (private := tracing.private()):
                return private.start(name, self.get_span_context(), context, SpanKind[kind], start_ns)
            if tracer := tracing.application():
                return tracer.start_span(name, context, SpanKind[kind], attributes, start_time=start_ns)
        return trace.NonRecordingSpan(parent)

    def get_span_context(self) -> SpanContext:
        """The span's ids. A private span gives them without loading the SDK."""
        if self._ids is None and self._real is None and self._is_private():
            tracing, name = self._begun[:2]
            with self._lock:
                self._ids = self._ids or tracing.new_ids(name, *self._parent())
        return self._ids or self.real().get_span_context()

    def is_recording(self) -> bool:
        """Whether what is added to the span is kept."""
        if self._real is None and self._is_private():
            return self.get_span_context().trace_flags.sampled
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


class RequestSpan(LazySpan):
    """The span of a request's run. It is never current, so the application's spans keep their parents.

    Its parent is the application's span, whether that began outside the run or inside it. Failing that it
    is the one in the request's headers, and never that of a run around the whole service.
    """

    _found: tuple[Context, SpanContext] | None = None

    def __init__(self, tracing: Tracing, name: str, start_ns: int, carrier: dict[str, str]) -> None:
        at_start = get_current()
        if isinstance(trace.get_current_span(at_start), LazySpan):
            at_start = trace.set_span_in_context(trace.INVALID_SPAN, at_start)
        super().__init__(tracing, name, start_ns, None, parent=at_start)
        self._at_start, self._carrier = at_start, carrier
        self._inside = at_start

    def adopts(self, parent: SpanContext) -> bool:
        """Calls that are made right under this span's parent belong under this span."""
        return self._found is not None and self._found[1] == parent

    def _parent(self) -> tuple[Context, SpanContext]:
        if self._found is None:
            now = get_current()
            while isinstance(span := trace.get_current_span(now), LazySpan):
                now = span._begun[-1]
            for context in (self._at_start, now, extract(self._carrier)):
                self._found = context, trace.get_current_span(context).get_span_context()
                if self._found[1].is_valid:
                    break
        assert self._found
        return self._found


def _from_variables(variables: Mapping[str, str]) -> Context:
    return extract({name.lower(): variables.get(name, "") for name in ("TRACEPARENT", "TRACESTATE")})


def extract(carrier: dict[str, str]) -> Context:
    """The context that `traceparent` and `tracestate` name."""
    return _propagator.extract(carrier, Context())
