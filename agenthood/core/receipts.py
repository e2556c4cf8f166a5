"""What this process has recorded of model calls, so that `record_usage` does not count one again.

A response comes back as an object, its dict, one of its chunks or its usage alone. It is a recorded call
if it has that call's id and counts: mocks and some servers reuse one id. With no id to compare, it is one
only in the same run, with the same counts, and before the next request of that run, or of its own thread
or task. A library that translates responses makes up their ids, so those match all through the run, by their
model and counts.
"""

from collections import OrderedDict, deque
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import Any
from weakref import WeakKeyDictionary

from agenthood.core.recorder import RunBuffer
from agenthood.formats.base import Format, Summary
from agenthood.formats.reply import Reply
from agenthood.records import Usage

MAX_IDS, MAX_BATCH_IDS, _MAX_OPEN, _MAX_PER_RUN = 2**15, 2**18, 4096, 1024


@dataclass(slots=True)
class _Receipt:
    form: type[Format] | None
    id: str
    prompt: int
    output: int
    streamed: bool
    model: str
    claimed: bool = False
    at: int = field(default_factory=perf_counter_ns)

    def has_counts(self, usage: Usage) -> bool:
        """A stream's earlier chunks have less output, and its last may leave the prompt out."""
        if self.streamed and usage.prompt == self.prompt:
            return usage.output <= self.output
        return usage.output == self.output and usage.prompt in (self.prompt, 0 if self.streamed else None)


# No locks, so that forks and signal handlers are safe: each step below is one operation on a container.
_open: OrderedDict[Reply, tuple[RunBuffer, list[_Receipt]]] = OrderedDict()
_by_id: OrderedDict[str, tuple[_Receipt, ...]] = OrderedDict()
_by_run: WeakKeyDictionary[RunBuffer, deque[_Receipt]] = WeakKeyDictionary()
_turn_began: WeakKeyDictionary[RunBuffer, int] = WeakKeyDictionary()
_batch_results: OrderedDict[int, None] = OrderedDict()
# The run and the receipt of this thread's or task's latest call, which others' requests do not outdate.
_own: ContextVar[tuple[str, list[_Receipt]] | None] = ContextVar("agenthood_receipt", default=None)


def expect(buffer: RunBuffer, reply: Reply, sent: int = 0) -> None:
    """A reply has begun. Its turn began when it was `sent`, by `perf_counter_ns`. `issue` must follow."""
    if not any(each is buffer for each, _ in tuple(_open.values())):
        for each in (*buffer.enclosing, buffer):
            _turn_began[each] = sent or perf_counter_ns()
    own: list[_Receipt] = []
    _own.set((buffer.run, own))
    _remember(_open, reply, (buffer, own), _MAX_OPEN)


def issue(buffer: RunBuffer, reply: Reply) -> None:
    """A reply has ended, and is being recorded."""
    receipt = note(buffer, reply.summary(), reply.format)
    if (opened := _open.pop(reply, None)) and receipt:
        opened[1].append(receipt)


def note(buffer: RunBuffer, summary: Summary, form: Format | None = None) -> _Receipt | None:
    """Remember a call that is being recorded."""
    if receipt := _receipt(summary, form):
        if receipt.id:
            _remember(_by_id, receipt.id, (receipt, *_by_id.get(receipt.id, ())[:63]), MAX_IDS)
        for each in (*buffer.enclosing, buffer):
            _by_run.setdefault(each, deque(maxlen=_MAX_PER_RUN)).append(receipt)
    return receipt


def is_recorded(buffer: RunBuffer, form: Format, reply_id: str, usage: Usage, model: str) -> bool:
    """Whether a response is that of a call that has been recorded, or is about to be."""
    same_id, same_run, began = (
        list(_by_id.get(reply_id, ())),
        list(_by_run.get(buffer, ())),
        _turn_began.get(buffer, 0),
    )
    same_turn = [each for each in same_run if each.at >= began]
    if (own := _own.get()) and own[0] == buffer.run:
        same_turn[:0] = own[1]
    for reply, (owner, _) in _open.copy().items():
        if receipt := _receipt(reply.summary(), reply.format):
            same_id += [receipt] if reply_id and receipt.id == reply_id else []
            same_turn += [receipt] if owner is buffer else []
    if any(each.has_counts(usage) for each in same_id) or (reply_id and hash(reply_id) in _batch_results):
        return True
    if reply_id and model and buffer.run:
        alike = model, usage.prompt, usage.output
        same_turn += [
            each
            for each in same_run
            if (each.model, each.prompt, each.output) == alike and each.form is not type(form)
        ]
    for receipt in same_turn:
        # A library that translates a response to another format, as LiteLLM does, makes up its id.
        differs = reply_id and receipt.id and receipt.form is type(form)
        if not differs and not receipt.claimed and receipt.has_counts(usage):
            receipt.claimed = usage.output == receipt.output  # counts can coincide, so they match once
            return True
    return False


def is_new_batch_result(summary: Summary) -> bool:
    """Whether this process has yet to see a batch's result, which it has from now on."""
    if hash(key := (summary.id, summary.batch_key)) in _batch_results:
        return False
    for each in (key, summary.id):
        _remember(_batch_results, hash(each), None, MAX_BATCH_IDS)
    return True


def _receipt(summary: Summary, form: Format | None) -> _Receipt | None:
    for model, usage, _ in summary.iterations():
        return _Receipt(
            type(form) if form else None, summary.id, usage.prompt, usage.output, summary.streamed, model
        )
    return None


def _remember(latest: OrderedDict[Any, Any], key: object, value: object, limit: int) -> None:
    latest[key] = value
    if len(latest) > limit:
        latest.popitem(last=False)
