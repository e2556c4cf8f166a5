"""Where a model call's spans belong, and whether someone else has made its span already."""

from contextlib import AbstractContextManager, nullcontext

from opentelemetry import trace
from opentelemetry.context import Context, get_current

from agenthood.runtime.spans import LazySpan, Tracing

_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "embeddings")


class Place:
    def __init__(self, tracing: Tracing, run_span: LazySpan | None) -> None:
        self._tracing, self._run_span, self._parent = tracing, run_span, get_current()
        self._traced_elsewhere = False

    def look_for_model_span(self) -> None:
        """Anthropic's SDK and some frameworks put usage on a span of their own, and a backend sums spans."""
        self._traced_elsewhere = _is_model_span(trace.get_current_span())

    def model_span(self, name: str, start_ns: int) -> LazySpan | None:
        if self._traced_elsewhere:
            return None
        return self._tracing.span(name, start_ns, self._run_span, "CLIENT", self._parent)

    def tool_span(self, name: str, start_ns: int) -> LazySpan:
        parent = Context() if _is_model_span(trace.get_current_span(self._parent)) else self._parent
        return self._tracing.span(name, start_ns, self._run_span, parent=parent)

    def joined(self) -> AbstractContextManager[object]:
        """The SDK's own span joins the run's trace, which it does not look for in `TRACEPARENT`."""
        if trace.get_current_span(self._parent) is trace.INVALID_SPAN:
            run = self._run_span or trace.get_current_span(self._tracing.inherited)
            # With no provider the SDK makes no span, and would only gain a header to send.
            if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
                return trace.use_span(run, record_exception=False, set_status_on_exception=False)
        return nullcontext()


def _is_model_span(span: trace.Span) -> bool:
    if isinstance(span, LazySpan) or not span.is_recording():
        return False
    return (getattr(span, "attributes", None) or {}).get("gen_ai.operation.name") in _MODEL_OPERATIONS
