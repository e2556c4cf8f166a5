"""What `instrument()` has recorded, so that `record_usage` does not count it again.

A response comes back as an object, its dict, one of its chunks or its usage alone. All of them have its
numbers, and most its id. An id alone is not enough, since mocks and some servers reuse one.
"""

import threading
from dataclasses import dataclass

from agenthood import system
from agenthood.formats.replies import Reply
from agenthood.formats.usage import field, read_usage
from agenthood.model import Usage
from agenthood.runtime import models
from agenthood.sources.clients.recent import Recent
from agenthood.sources.clients.traffic import Traffic

MAX_KEYS, _MAX_PER_KEY = 2**15, 64


@dataclass(slots=True)
class _Receipt:
    id: str = ""
    prompt: int = -1
    output: int = -1
    streamed: bool = False
    claimed: bool = False

    def covers(self, wire_id: str, usage: Usage) -> bool:
        if wire_id and self.id:  # a stream's earlier chunks have lower counts
            same_output = usage.output <= self.output if self.streamed else usage.output == self.output
            return wire_id == self.id and usage.prompt == self.prompt and same_output
        # Numbers alone can coincide, so they stand for one response once. A last chunk may omit the prompt.
        same_prompt = usage.prompt == self.prompt or (self.streamed and not usage.prompt)
        if same_prompt and usage.output == self.output and not self.claimed:
            self.claimed = True
            return True
        return False


_lock = threading.RLock()
_unsettled: dict[Traffic, _Receipt] = {}
_settled: Recent[str | tuple[int, int], list[_Receipt]] = Recent(MAX_KEYS)


def expect(traffic: Traffic) -> None:
    _unsettled[traffic] = _Receipt()


def issue(traffic: Traffic) -> Reply:
    """Read the finished response, and remember it."""
    with _lock:
        receipt = _update(_unsettled.pop(traffic, _Receipt()), traffic)
        for key in (receipt.id, (receipt.prompt, receipt.output), (0, receipt.output)):
            _settled.put(key, [receipt, *(_settled.get(key) or ())][:_MAX_PER_KEY])
        return traffic.reply()


def _update(receipt: _Receipt, traffic: Traffic) -> _Receipt:
    reply = traffic.reply()
    if (usage := reply.usage()) is not None:
        receipt.claimed &= usage.output == receipt.output
        receipt.prompt, receipt.output = usage.prompt, usage.output
    receipt.id, receipt.streamed = reply.id, reply.streamed
    return receipt


def _is_recorded(response: object) -> bool:
    if (usage := read_usage(response)) is None:
        return False
    wire_id = _wire_id(response)
    with _lock:
        # The worker may not have got to the call yet, or its stream may still be open.
        receipts = [_update(receipt, traffic) for traffic, receipt in list(_unsettled.items())]
        for key in (wire_id or (usage.prompt, usage.output), (usage.prompt, usage.output)):
            receipts += _settled.get(key) or ()
        return any(receipt.covers(wire_id, usage) for receipt in receipts)


def _wire_id(response: object) -> str:
    """LangChain gives a message an id of its own, and keeps the provider's beside it."""
    for source in (field(response, "response_metadata"), response):
        found = field(source, "id", "response_id", "responseId", "provider_response_id")
        if isinstance(found, str) and not found.startswith("lc_"):
            return found
    return ""


def _in_child() -> None:
    global _lock
    _lock = threading.RLock()


models.recorded_elsewhere.append(_is_recorded)
system.at_fork(child=_in_child)
