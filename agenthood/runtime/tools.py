"""`@agenthood.tool`: the caller takes two snapshots and goes on, and the worker counts them."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter_ns, time_ns
from typing import Any, TypeVar, overload

from agenthood.events import Call, Event, clean_name
from agenthood.guard import guard, swallow
from agenthood.measure.payloads import fill_sizes
from agenthood.measure.snapshots import Blob, Frozen, Snapshot, snapshot, thaw, weight
from agenthood.measure.tokens import MAX_EXACT_CHARACTERS
from agenthood.runtime import attributes, process
from agenthood.runtime.context import current_tab, measured_elsewhere
from agenthood.runtime.outcomes import error_type, outcome_of
from agenthood.runtime.wrapping import wrap

F = TypeVar("F", bound=Callable[..., Any])

# Each name of a decorated tool that has been called, with its (server, name), so that adapters which
# see the same calls stand back.
called_names: dict[str, tuple[str, str]] = {}

# What frameworks inject beside the model's arguments, by top-level package and class.
_INJECTED = {
    "mcp": ("Context",),
    "fastmcp": ("Context",),
    "pydantic_ai": ("RunContext",),
    "agents": ("RunContextWrapper",),
    "langgraph": ("ToolRuntime",),
    "langchain_core": ("BaseRunManager",),
    "google": ("ToolContext",),
}


class _Tool:
    def __init__(self, function: Callable[..., Any], name: str | None, server: str | None) -> None:
        own_name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self.name, self.server = clean_name(name or own_name), clean_name(server or "")
        self.names = dict.fromkeys((self.name, own_name), (self.server, self.name))
        self.span_name = f"execute_tool {self.name}"
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # some builtins have none
            parameters = []
        self._positional = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
        self._receiver = next((first for first in self._positional[:1] if first in ("self", "cls")), None)

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_ToolCall | None":
        try:
            shared = process.current()
            if shared.enabled and measured_elsewhere.get() not in self.names:
                return _ToolCall(self, shared, self._arguments(args, kwargs))
        except Exception as error:
            swallow("record", error)
        return None

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Snapshot | None":
        named = dict(zip(self._positional, args, strict=False))
        if len(args) > len(self._positional):
            named[self._rest] = args[len(self._positional) :]
        named.update(kwargs)
        passed = {
            key: value for key, value in named.items() if key != self._receiver and not _injected(type(value))
        }
        return _try_snapshot(passed)


class _ToolCall:
    __slots__ = (
        *("_tool", "_shared", "_tab", "_model", "_span", "_sent", "_received", "_items", "_item_bytes"),
        *("_start_ns", "_clock", "_outcome", "_error"),
    )

    def __init__(self, tool: _Tool, shared: process.Process, sent: "Snapshot | None") -> None:
        self._tool, self._shared, self._sent = tool, shared, sent
        self._tab = tab = current_tab()
        self._model = tab.model
        self._items: list[Snapshot | None] | None = None
        self._item_bytes = 0
        called_names.update(tool.names)
        tracing = shared.tracing()
        self._start_ns, self._clock = time_ns(), perf_counter_ns()
        self._span = tracing.span(tool.span_name, self._start_ns, tab.span) if tracing else None
        if self._span:
            self._span.enter()

    def pause(self) -> None:
        if self._span:
            self._span.leave(resumable=True)

    def resume(self) -> None:
        if self._span:
            self._span.enter()

    def produced(self, item: object) -> None:
        if self._items is None:
            self._items = []
        frozen = _try_snapshot(item)
        self._item_bytes += weight(frozen)
        if self._item_bytes <= MAX_EXACT_CHARACTERS:
            self._items.append(frozen)
        else:  # a generator may never end, so past the limit only the size is kept
            last = self._items.pop() if self._items and isinstance(self._items[-1], Blob) else None
            self._items.append(Blob(weight(frozen) + (last.size if isinstance(last, Blob) else 0)))

    def prepare(self) -> None:
        return None

    def finish(self, result: object, error: BaseException | None) -> None:
        self._clock = perf_counter_ns() - self._clock
        try:
            if self._span:
                self._span.leave()
            if self._items is None:
                self._received = _try_snapshot(result) if error is None else ""
            else:
                if result is not None:
                    self.produced(result)
                self._received = None
            self._outcome = outcome_of(error)
            self._error = error_type(error, self._outcome)
            self._tab.submit(self._settle, weight(self._sent) + weight(self._received) + self._item_bytes)
        except Exception as failure:
            swallow("record", failure)

    def _settle(self) -> tuple[Event]:
        tool, tab, duration_us = self._tool, self._tab, self._clock // 1000
        ts = self._start_ns // 1_000_000
        call = Call(
            ts, tool.name, "call", tab.member, tab.run, tool.server, self._outcome, self._error, duration_us
        )
        call.project = self._shared.project
        received = self._received if self._items is None else _joined(self._items)
        fill_sizes(call, self._sent, received, self._model)
        if self._span:
            with guard("spans"):
                self._span.finish(duration_us, attributes.of_call(call), call.error)
        return (call,)


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, server: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, server: str | None = None) -> Any:
    """Record each call's size in and out, its duration and whether it failed."""
    if function is None:
        return lambda later: tool(later, name=name, server=server)  # type: ignore[call-overload]
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(tool(name=name, server=server)(function.__func__))
    if not callable(function) or isinstance(function, type) or not isinstance(name or server or "", str):
        raise TypeError(
            'agenthood.tool wraps a function: use @agenthood.tool or @agenthood.tool(name="search")'
        )
    if getattr(function, "_agenthood_tool", None) is function:  # decorated twice, counted once
        function = vars(function)["__wrapped__"]
    wrapper = wrap(function, _Tool(function, name, server).begin)
    wrapper._agenthood_tool = wrapper
    return wrapper


def _try_snapshot(value: object) -> "Snapshot | None":
    try:
        return snapshot(value)
    except Exception as error:  # the call is still a row, marked unmeasured
        swallow("measure", error)
        return None


def _joined(items: "list[Snapshot | None]") -> "Snapshot | None":
    """A generator's output is its items' text, end to end."""
    if None in items:
        return None
    thawed = [thaw(item) if isinstance(item, Frozen) else item for item in items]
    parts = [part for item in thawed for part in (item if isinstance(item, tuple) else (item,))]
    texts = [
        part.decode() if isinstance(part, bytes) else part for part in parts if isinstance(part, (str, bytes))
    ]
    return ("".join(texts), *(part for part in parts if isinstance(part, Blob)))


def _is_injected(kind: type) -> bool:
    return any(
        base.__name__ in _INJECTED.get(str(base.__module__).partition(".")[0], ()) for base in kind.__mro__
    )


_injected: Callable[[type], bool] = lru_cache(maxsize=1024)(_is_injected)
