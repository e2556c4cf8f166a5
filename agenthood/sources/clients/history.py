"""Read a request's history, at a cost that depends on what is new in it.

Most requests repeat an earlier one byte for byte and add to it, so only the addition is read. An edited
history is walked again, but no message in it is parsed or counted twice.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from agenthood.formats.messages import Message, Result, Use, read_message
from agenthood.formats.providers import UNKNOWN
from agenthood.formats.wire import load
from agenthood.measure.payloads import measure
from agenthood.sources.clients.recent import Recent
from agenthood.sources.clients.shares import Bill, Tool

MAX_THREADS, MAX_THREAD_BYTES = 256, 64 * 2**20
MESSAGE_TOKENS, PRIMING_TOKENS = 4, 3  # what OpenAI's chat format adds per message, and per request
UNIQUE_ID_LENGTH = 16  # shorter ids, such as "call_0", are taken to be reused
_HISTORY = ("messages", "contents", "input", "prompt")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_EARLIER = ("previous_response_id", "previous_interaction_id", "conversation", "thread")
_decode_fields, _decode_list = (
    msgspec.json.Decoder(dict[str, Raw]).decode,
    msgspec.json.Decoder(list[Raw]).decode,
)


class Pair(NamedTuple):
    """A result with the call that it answers, if the history has that."""

    use: Use | None
    result: Result
    identity: int  # the same wherever this call is sent again

    @property
    def tool(self) -> Tool:
        return (self.use.server, self.use.name) if self.use else ("", self.result.name or UNKNOWN)

    @property
    def tokens(self) -> tuple[Tool, int, int]:
        return self.tool, self.use.size.tokens if self.use else 0, self.result.size.tokens


@dataclass(slots=True)
class Thread:
    """What is known of a conversation up to its latest request."""

    held: Counter[Tool] = field(default_factory=Counter)  # each tool's tokens in the history
    tokens: int | None = 0  # of the whole history, while every request has needed an estimate
    bill: Bill | None = None
    prefix: bytes | memoryview = b""  # the request, up to the end of its last message
    opening: int = 0  # where its first message starts
    unanswered: list[Use] = field(default_factory=list)
    _model_spoke_last: bool = False
    _repeats: Counter[int] = field(default_factory=Counter)

    def extend(self, messages: list[Message]) -> tuple[list[Pair], int]:
        """The results among the messages, and how many of them the model has answered since."""
        pairs: list[Pair] = []
        answered = 0
        for message in messages:
            if message.from_model:
                answered = len(pairs)
                if not self._model_spoke_last:  # a call that got no result must not claim a later one's
                    self.unanswered = [use for use in self.unanswered if len(use.id) >= UNIQUE_ID_LENGTH]
            self._model_spoke_last = message.from_model
            for part in message.tools:
                if isinstance(part, Use):
                    self.unanswered.append(part)
                else:
                    pairs.append(pair := self._pair(part))
                    tool, arguments, result = pair.tokens
                    self.held[tool] += arguments + result
            if self.tokens is not None:
                self.tokens = (
                    None if message.tokens is None else self.tokens + message.tokens + MESSAGE_TOKENS
                )
        return pairs, answered

    def complete(self, pair: Pair, use: Use) -> Pair:
        """The history lacks the call that a result answers, but the call is known from its response."""
        if pair.use:
            return pair
        self.held[pair.tool] -= pair.result.size.tokens
        self.held[use.server, use.name] += pair.result.size.tokens + use.size.tokens
        return pair._replace(use=use)

    def branch(self) -> "Thread":
        """A stored response can be continued any number of times."""
        return replace(
            self, held=self.held.copy(), prefix=b"", unanswered=self.unanswered[:], _repeats=Counter()
        )

    def _pair(self, result: Result) -> Pair:
        use = next((each for each in self.unanswered if _answers(result, each)), None)
        if use:
            self.unanswered.remove(use)
        if len(result.id) >= UNIQUE_ID_LENGTH:
            return Pair(use, result, hash(result.id))
        content = hash((result.id, result.digest, use and use.name, use and use.digest))
        self._repeats[content] += 1  # a tool that is polled gives the same result again and again
        return Pair(use, result, hash((content, self._repeats[content])))


class Request(NamedTuple):
    thread: Thread
    pairs: list[Pair]  # those that this request added to the thread
    answered: int  # the pairs after these end the history, so no model has seen them yet
    fields: dict[str, Raw]
    continues: str  # the stored response or conversation

    @property
    def tools(self) -> bytes:
        return bytes(self.fields.get("tools") or self.fields.get("functions") or b"")

    def prompt_tokens(self, model: str) -> int:
        """An estimate, for a request that was read with `estimate`."""
        tokens = self.thread.tokens or 0
        if self.continues and self.thread.bill:  # the earlier turn's usage has the rest in it
            return tokens
        system = [load(self.fields[name]) for name in _SYSTEM if name in self.fields]
        tokens += read_message(system, model, True).tokens or 0
        return tokens + PRIMING_TOKENS + (measure(self.tools, model).tokens if self.tools else 0)


class Histories:
    def __init__(self) -> None:
        self._threads: list[Thread] = []
        self._stored: Recent[str, Thread] = Recent(4096)
        self._messages: Recent[tuple[int, str], Message] = Recent(2**15)

    def read(self, body: bytes, model: str, estimate: bool) -> Request:
        thread = self._take_thread(body, estimate)
        start = len(thread.prefix) + 1 if thread else 0
        fields = _decode_fields(body[: thread.opening] + body[start:] if thread else body)
        name = next((name for name in _HISTORY if name in fields), "")
        history = fields.get(name) or Raw(b"[]")
        items = list(map(bytes, _decode_list(history) if memoryview(history)[0] == ord("[") else [history]))
        continues = _continued(fields)
        if thread is None:
            stored = self._stored.get(continues)
            thread = stored.branch() if stored else Thread()
            opening = b'"%b":[' % name.encode()
            start = thread.opening = body.find(opening + items[0]) + len(opening) if items else 0
        pairs, answered = thread.extend([self._message(item, model, estimate) for item in items])
        added = b",".join(items) + b"]"
        if items and not continues and body.startswith(added, start):
            thread.prefix = memoryview(body)[: start + len(added) - 1]
            self._keep(thread)
        return Request(thread, pairs, answered, fields, continues)

    def store(self, request: Request, response: str, output: Message, tokens: int) -> None:
        """Where the provider keeps the history, a later request may name it instead of sending it."""
        if not response or not ("input" in request.fields or "thread" in request.fields):
            return
        thread = request.thread.branch()
        thread.extend([output])
        thread.tokens = tokens
        self._stored.put(response, thread)
        if "conversation" in request.fields and request.continues:
            self._stored.put(request.continues, thread)

    def _take_thread(self, body: bytes, estimate: bool) -> Thread | None:
        found = None
        for at, thread in enumerate(self._threads):
            size = len(thread.prefix)
            if body[size : size + 1] == b"," and body.startswith(thread.prefix):
                better = found is None or size >= len(self._threads[found].prefix)
                if better and (thread.tokens is not None or not estimate):
                    found = at
        return None if found is None else self._threads.pop(found)

    def _keep(self, thread: Thread) -> None:
        self._threads.append(thread)
        size = sum(len(each.prefix) for each in self._threads)
        while len(self._threads) > MAX_THREADS or size > MAX_THREAD_BYTES:
            size -= len(self._threads.pop(0).prefix)

    def _message(self, item: bytes, model: str, estimate: bool) -> Message:
        key = hash(item), model
        message = self._messages.get(key)
        if message is None or (estimate and message.tokens is None):
            message = self._messages.put(key, read_message(load(item), model, estimate))
        return message


def _answers(result: Result, use: Use) -> bool:
    return result.id == use.id if result.id and use.id else result.name in ("", use.name)


def _continued(fields: dict[str, Raw]) -> str:
    for name in _EARLIER:
        earlier: Any = load(fields[name]) if name in fields else None
        if isinstance(earlier, dict):
            earlier = earlier.get("id") or earlier.get("previous_message_id")
        if earlier:
            return str(earlier)
    return ""
