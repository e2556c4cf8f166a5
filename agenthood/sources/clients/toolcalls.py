"""Tell a new tool call from history that is sent again.

Ids cannot do that alone: Gemini has none, and local servers reuse them. So each call that a model asks
for leaves a ticket, and the result that takes the ticket is new. A result with no ticket was asked for
elsewhere, as before a restart. That is new if it ends the history and has not been seen.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from agenthood.formats.messages import Message, Use, read_definitions
from agenthood.formats.wire import load
from agenthood.measure.payloads import fill_sizes
from agenthood.model import Confidence, Step, weakest
from agenthood.runtime import attributes
from agenthood.sources.clients.history import UNIQUE_ID_LENGTH, Pair, Request, Thread
from agenthood.sources.clients.recent import Recent
from agenthood.sources.clients.shares import Bill, renamed
from agenthood.sources.clients.traffic import Traffic

MAX_REMEMBERED = 2**16
_MAX_TICKETS_PER_ID = 4096


class _Ticket(NamedTuple):
    use: Use
    bill: Bill
    issued_ns: int


class NewCall(NamedTuple):
    pair: Pair
    asked_ns: int | None


class ToolCalls:
    def __init__(self) -> None:
        self._tickets: Recent[str, deque[_Ticket]] = Recent(MAX_REMEMBERED // 8)
        self._seen: Recent[int, Bill] = Recent(MAX_REMEMBERED)
        self._defined: Recent[tuple[str, int], bool] = Recent(MAX_REMEMBERED)

    def answered(self, output: Message, bill: Bill, now_ns: int) -> list[NewCall]:
        """Issue tickets. Calls that the provider made itself come with their results, and are returned."""
        thread = Thread()
        served, _ = thread.extend([output])
        for pair in served:
            self._seen.put(pair.identity, bill)
        for use in thread.unanswered:
            key = use.id or use.name
            tickets = self._tickets.get(key) or self._tickets.put(key, deque(maxlen=_MAX_TICKETS_PER_ID))
            tickets.append(_Ticket(use, bill, now_ns))
        return [NewCall(pair, None) for pair in served]

    def find_new(self, request: Request) -> tuple[list[NewCall], Bill]:
        """Also finds the conversation's bill, which tickets and results lead to when history is edited."""
        new: list[NewCall] = []
        bill = request.thread.bill
        for at, pair in reversed(list(enumerate(request.pairs))):  # the latest has first claim to a ticket
            last, seen = at >= request.answered, self._seen.get(pair.identity)
            ticket = self._take_ticket(pair, last, bill) if last or not seen else None
            bill = bill or (ticket.bill if ticket else seen)
            if ticket:
                new.append(NewCall(request.thread.complete(pair, ticket.use), ticket.issued_ns))
            elif last and not seen:
                new.append(NewCall(pair, None))
        bill = bill or Bill()
        for pair in request.pairs:
            self._seen.put(pair.identity, bill)
        return new[::-1], bill

    def definitions(self, traffic: Traffic, tools: bytes) -> Iterator[Step]:
        """Each definition once per run, or once per process outside any run."""
        if tools and self._is_first(traffic, tools):
            for name, definition in read_definitions(load(tools)):
                if self._is_first(traffic, definition):
                    call = _call(traffic, "", name)
                    call.scope = "tool_defs"
                    fill_sizes(call, "", definition, traffic.model)
                    yield call

    def _is_first(self, traffic: Traffic, content: object) -> bool:
        key = traffic.buffer.run, hash(content)
        return not self._defined.get(key) and self._defined.put(key, True)

    def _take_ticket(self, pair: Pair, last: bool, bill: Bill | None) -> _Ticket | None:
        """A result from further back takes only a ticket that cannot be another conversation's."""
        call_id = pair.use.id if pair.use else pair.result.id
        for key in (call_id, pair.tool[1]):  # frameworks make up ids for the calls that Gemini gives none
            tickets = self._tickets.get(key)
            unique = key == call_id and len(key) >= UNIQUE_ID_LENGTH
            if tickets and (last or unique or tickets[-1].bill is bill):
                ticket = tickets.pop()
                if not tickets:
                    self._tickets.pop(key)
                return ticket
        return None


def record(traffic: Traffic, calls: list[NewCall]) -> Iterator[Step]:
    """Those of a turn's calls that no other adapter has recorded."""
    return (_record(traffic, new) for new in calls if not _claim(traffic, new))


def _claim(traffic: Traffic, new: NewCall) -> bool:
    name = new.pair.tool[1]
    for recorded in tuple(traffic.buffer.recorded_calls):
        step = recorded.step
        if step.ts >= (new.asked_ns or 0) // 1_000_000 and name.endswith(
            (step.name, recorded.function or step.name)
        ):
            traffic.buffer.recorded_calls.remove(recorded)
            renamed.put(new.pair.tool, (step.server, step.name))
            return True
    return False


def _record(traffic: Traffic, new: NewCall) -> Step:
    """The tool ran at some time between the model's asking and this request, so it has no duration."""
    use, result, _ = new.pair
    call = _call(traffic, *new.pair.tool)
    call.output_bytes, call.output_tokens, call.confidence = result.size
    if use:
        call.input_bytes, call.input_tokens, confidence = use.size
        call.confidence = weakest((confidence, call.confidence)) or Confidence.HEURISTIC
    if result.failed:
        call.outcome, call.error = "failed", "tool_error"
    if traffic.place:
        start_ns = min(new.asked_ns or traffic.start_ns, traffic.start_ns)
        span = traffic.place.tool_span(f"execute_tool {call.name}", start_ns)
        span.finish((traffic.start_ns - start_ns) // 1000, attributes.of_call(call), call.error)
    return call


def _call(traffic: Traffic, server: str, name: str) -> Step:
    buffer, ts = traffic.buffer, traffic.start_ns // 1_000_000
    return buffer.step("call", name, ts, server=server, seen_by="agent")
