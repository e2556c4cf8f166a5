"""Count an agent's calls to a measured MCP server in the agent, so that each is one row, with its member."""

import atexit
import functools
from collections.abc import Mapping
from time import perf_counter_ns, time_ns
from types import ModuleType
from typing import Any

from agenthood.guard import guard
from agenthood.runtime import process
from agenthood.runtime.tools import MAX_CALLED_NAMES, handed_over, known_as_called, not_handed_over
from agenthood.sources.mcp import sdks
from agenthood.sources.mcp.callers import Hints, Session, bounded, identify
from agenthood.sources.mcp.meter import TASK_METHODS, Ending, Meter
from agenthood.sources.mcp.offers import Offer, Taker

_meters: dict[tuple[str, str, str], Meter] = {}


def patch(module: ModuleType) -> None:
    # In mcp 2.x, extensions such as tasks send their requests past `send_request`.
    name = "_request_raw" if hasattr(module.ClientSession, "_request_raw") else "send_request"
    send = getattr(module.ClientSession, name)

    @functools.wraps(send)
    async def send_request(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        sent = None
        with guard("mcp"):
            wire = sdks.as_wire(request) if process.current().enabled else {}
            if wire.get("method") in ("tools/call", *TASK_METHODS):
                sent = _Sent(session, wire["method"], wire.get("params") or {})
        result = error = None
        try:
            result = await send(session, request, *args, **kwargs)
        except BaseException as raised:
            error = raised
            raise
        finally:
            with guard("mcp"):
                if sent:
                    sent.finish(result, error)
        return result

    setattr(module.ClientSession, name, send_request)
    atexit.register(_give_up)


class _Sent:
    def __init__(self, session: Any, method: str, params: Mapping[str, Any]) -> None:
        self._session, self._method, self._params = session, method, params
        self._offer = Offer(process.current().config.home, params) if method == "tools/call" else None
        self._started = perf_counter_ns()

    def finish(self, result: Any, error: BaseException | None) -> None:
        now, state = perf_counter_ns(), vars(self._session)
        if self._offer:
            if not (taker := self._offer.withdraw()):
                not_handed_over.append((time_ns(), str(self._params.get("name"))))
                return  # the next model request shows the call, as it does any other tool's
            state.setdefault("_agenthood", (taker, Session()))
        if "_agenthood" in state:
            taker, session = state["_agenthood"]
            self._record(taker, session, sdks.ending(result, error), now)

    def _record(self, taker: Taker, session: Session, ending: Ending, now: int) -> None:
        meter = _meters.get(taker[:3]) or _meters.setdefault(taker[:3], Meter(*taker[:3]))
        client = bounded(getattr(self._session._client_info, "name", "mcp"))
        caller = identify(Hints(*taker.hints), client, taker.host_app)
        meter.sweep(now)
        request = meter.begin(self._method, self._params, session, caller, self._started)
        if done := meter.finish(request, ending, now):
            call, ending = done
            known_as_called(call.start_ns, call.row)
            if len(handed_over) < MAX_CALLED_NAMES:
                handed_over.add((call.row.server, call.row.name))
            if tracing := process.current().tracing():
                call.span = tracing.span(f"execute_tool {call.row.name}", call.start_ns, call.buffer.span)
            call.close(ending, now)


def _give_up() -> None:
    with guard("mcp"):
        for meter in _meters.values():
            meter.sweep()
