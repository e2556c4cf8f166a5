import review  # noqa: F401 (it runs as it is imported)
from opentelemetry import trace

assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
