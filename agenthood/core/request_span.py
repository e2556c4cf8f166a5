"""The span of a request's run, which is in the request's own trace."""

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.trace import SpanContext

from agenthood.core.spans import LazySpan, Tracing, extract


class RequestSpan(LazySpan):
    """Never the current span, so that the application's own spans of a request stay as they are.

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
