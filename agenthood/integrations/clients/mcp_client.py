"""The agent's own view of its MCP calls, seen in the MCP SDK's client session.

A measured server records the same call as `seen_by="server"`. The two views are never summed.
"""

import functools
from collections.abc import Mapping
from time import perf_counter_ns
from types import ModuleType
from typing import Any

from agenthood.core import lifecycle, process
from agenthood.core.counted import RecordedCall, remember
from agenthood.guard import guard
from agenthood.integrations.mcp import sdks
from agenthood.integrations.mcp.callers import NO_HINTS, Session, bounded, identify
from agenthood.integrations.mcp.meter import TASK_METHODS, Meter
from agenthood.records import NOT_OFFERED

_METHODS = ("initialize", "tools/list", "tools/call", *TASK_METHODS)
_MAX_LISTED = 10_000
_meters: dict[str, Meter] = {}  # by server, since a task may be fetched through another session


def patch(module: ModuleType) -> None:
    """Observe every request that a `ClientSession` sends."""
    # In mcp 2.x, extensions such as tasks send their requests past `send_request`.
    name = "_request_raw" if hasattr(module.ClientSession, "_request_raw") else "send_request"
    send = getattr(module.ClientSession, name)

    @functools.wraps(send)
    async def send_request(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        wire: Mapping[str, Any] = {}
        started = perf_counter_ns()
        with guard("mcp"):
            wire = sdks.as_wire(request) if process.current().enabled else {}
        result = error = None
        try:
            result = await send(session, request, *args, **kwargs)
        except BaseException as raised:
            error = raised
            raise
        finally:
            if wire.get("method", "") in _METHODS:
                with guard("mcp"):
                    connection = vars(session).setdefault("_agenthood", _Connection())
                    connection.answered(session, wire, started, result, error)
        return result

    setattr(module.ClientSession, name, send_request)
    lifecycle.before_exit.append(_close_waiting_calls)


class _Connection:
    """What one client session has learnt of its server."""

    def __init__(self) -> None:
        self._session = Session()
        self._server = ""
        self._listed: set[str] | None = None

    def answered(
        self, client: Any, wire: Mapping[str, Any], started: int, result: Any, error: BaseException | None
    ) -> None:
        now, ending = perf_counter_ns(), sdks.ending(result, error)
        match wire["method"], ending.result:
            case "initialize", {"serverInfo": {"name": str(name)}}:
                self._server = name
            case "tools/list", {"tools": list(tools)}:
                self._listed = self._listed or set()
                if len(self._listed) < _MAX_LISTED:
                    self._listed.update(str(tool.get("name")) for tool in tools if isinstance(tool, Mapping))
            case method, _ if method not in ("initialize", "tools/list"):
                self._record(client, method, wire.get("params") or {}, ending, (started, now))

    def _record(
        self, client: Any, method: str, params: Mapping[str, Any], ending: Any, times: tuple[int, int]
    ) -> None:
        started, now = times
        server = bounded(self._server or getattr(getattr(client, "server_info", None), "name", ""))
        meter = _meters.get(server) or _meters.setdefault(server, Meter(server))
        meter.sweep(now)
        request = meter.begin(method, params, self._session, identify(NO_HINTS, "agent"), started)
        if request.call:
            step = request.call.step
            step.seen_by, step.host, step.consumer, step.consumer_source = "agent", "", "", ""
        if not (done := meter.finish(request, ending, now)):
            return
        call, ending = done
        asked = call.step.name
        if (
            ending.outcome == "failed"
            and self._listed is not None
            and params.get("name", asked) not in self._listed
        ):
            call.step.name = NOT_OFFERED
        remember(RecordedCall(call.step, asked), call.buffer.counted_in())
        if tracing := process.current().exports.tracing():
            call.span = tracing.span(f"execute_tool {call.step.name}", call.start_ns, call.buffer.span)
        call.close(ending, now)


def _close_waiting_calls() -> None:
    """Calls that still wait for a task or for a person's input end with the program."""
    with guard("mcp"):
        for meter in _meters.values():
            meter.sweep()
