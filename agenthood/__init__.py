"""Token, cost and failure telemetry for AI agents.

Names load on first use, so that importing the package, and the `hook` and `serve` commands, cost
almost nothing.
"""

TYPE_CHECKING = False  # as in `typing`, which a hook's start has no time for
if TYPE_CHECKING:
    from agenthood.core.context import label as label
    from agenthood.core.lifecycle import flush as flush
    from agenthood.core.models import record_usage as record_usage
    from agenthood.core.outcomes import Parked as Parked
    from agenthood.core.runner import MemberRunner as MemberRunner
    from agenthood.core.runner import member as member
    from agenthood.core.runner import run as run
    from agenthood.core.runs import RunHandle as RunHandle
    from agenthood.core.runs import current_run as current_run
    from agenthood.core.tools import tool as tool
    from agenthood.integrations.clients.instrument import instrument as instrument
    from agenthood.integrations.mcp.middleware import instrument_mcp as instrument_mcp
    from agenthood.integrations.web.asgi import ASGIMiddleware as ASGIMiddleware
    from agenthood.integrations.web.wsgi import WSGIMiddleware as WSGIMiddleware
    from agenthood.measure.tokens.counting import count_tokens as count_tokens

_MODULES = {
    "ASGIMiddleware": "integrations.web.asgi",
    "MemberRunner": "core.runner",
    "Parked": "core.outcomes",
    "RunHandle": "core.runs",
    "WSGIMiddleware": "integrations.web.wsgi",
    "count_tokens": "measure.tokens.counting",
    "current_run": "core.runs",
    "flush": "core.lifecycle",
    "instrument": "integrations.clients.instrument",
    "instrument_mcp": "integrations.mcp.middleware",
    "label": "core.context",
    "member": "core.runner",
    "record_usage": "core.models",
    "run": "core.runner",
    "tool": "core.tools",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "__version__":
        return import_module("importlib.metadata").version("agenthood-sidecar")
    if name not in _MODULES:
        raise AttributeError(f"module 'agenthood' has no attribute {name!r}")
    _import_thread_pools()
    value = globals()[name] = getattr(import_module(f"agenthood.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


def _import_thread_pools() -> None:
    """tiktoken and OpenTelemetry import this module, which refuses to load once the main thread is over."""
    import threading

    try:
        __import__("concurrent.futures.thread")
    except RuntimeError:  # agenthood is first used in an exit handler, or in a thread that outlived it
        names = vars(threading)
        register, names["_register_atexit"] = names["_register_atexit"], lambda *_: None
        try:
            __import__("concurrent.futures.thread")
        finally:
            names["_register_atexit"] = register
