"""A finished model call as a turn of its conversation: its tool calls, definitions, context and shares.

All of this runs on the worker.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from agenthood import system
from agenthood.conversation.conversation import SYSTEM_PROMPT, TOOL_DEFINITIONS
from agenthood.core import attributes, process, threads
from agenthood.core.recorder import RunBuffer
from agenthood.formats.content import Message
from agenthood.formats.routes import Request
from agenthood.integrations.clients.conversation import Block, Change, Conversation, Tool
from agenthood.integrations.clients.conversations import Conversations
from agenthood.integrations.clients.history import History, checksum, entry_of, item_of
from agenthood.integrations.clients.recent import Recent
from agenthood.integrations.clients.tool_calls import MAX_REMEMBERED, NewCall, ToolCalls
from agenthood.measure.payloads import fill_sizes
from agenthood.records import NOT_OFFERED, Confidence, Part, Step, clean_name, weakest

if TYPE_CHECKING:
    from agenthood.integrations.clients.tracing import CallSpans

T = TypeVar("T")

NAMING_SECONDS = 120  # how long the share of a call's arguments waits to learn what its tool is recorded as
_PROVIDER_HAS_TOOLS = ("cachedContent", "prompt")  # fields that stand for definitions which we never see
_PLAIN_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class _Definitions(NamedTuple):
    names: frozenset[str]
    parts: tuple[Part, ...]


class _Memory:
    """What a process remembers between requests. A forked child starts with none of it."""

    def __init__(self) -> None:
        self._lock = threads.Lock()
        self.conversations, self.tool_calls = Conversations(), ToolCalls()
        self.definitions: Recent[int, _Definitions] = Recent(256)
        self.defined: Recent[tuple[str, int], bool] = Recent(MAX_REMEMBERED)

    def locked(self, work: Callable[[], Iterable[T]]) -> list[T]:
        """Do some work with it. Runs may be drained on several threads at once."""
        results: list[T] = []
        self._lock.run(lambda: results.extend(work()))
        return results


memory = _Memory()
process.when_enabled(lambda _: system.at_fork(child=memory.__init__))  # type: ignore[misc]


@dataclass(slots=True)
class Turn:
    """One request and its reply."""

    buffer: RunBuffer
    step: Step
    request: Request
    start_ns: int
    spans: "CallSpans | None" = None
    offered: Mapping[str, Tool] = field(default_factory=dict)  # tools that the request does not show
    _continued: list[Conversation] = field(default_factory=list)  # its conversation, once that is known

    @property
    def _conversation(self) -> Conversation:
        return self._continued[0]

    def estimate_prompt(self) -> int:
        """The prompt's tokens, for a reply that does not say."""

        def estimate() -> Iterator[int]:
            earlier = memory.conversations.stored(self.request.continues)
            yield earlier.tokens if earlier else 0
            yield History(self.request).estimate(with_start=not earlier)

        return sum(memory.locked(estimate))

    def steps(self, said: Message, reply_id: str) -> list[Step]:
        """All that the turn shows beside its model step, which must have its usage and price."""
        return memory.locked(lambda: self._steps(said, reply_id))

    def shares_job(self) -> Callable[[], list[Step]]:
        """A job for the shares that still wait for their tools' names. It does not keep the request alive."""
        return partial(memory.locked, partial(_last_shares, self._continued, self.step.position))

    def _steps(self, said: Message, reply_id: str) -> Iterator[Step]:
        step, request, history = self.step, self.request, History(self.request)
        definitions = self._definitions()
        yield from self._new_definitions(definitions)
        conversation, change, parts = self._advance(history)
        conversation.offered.update(definitions.names, self.offered)
        conversation.tools.update(self.offered)
        new = memory.tool_calls.find_new(change, step.run, len(history))
        self._name_tools(change.added)
        yield from self._calls(new)
        if not step.total_tokens:
            return
        yield from _named(conversation, conversation.unnamed_shares)
        reply = conversation.replied(entry_of(said, request.model))
        self._name_tools(reply)
        replied_ns = self.start_ns + (step.duration_us or 0) * 1000
        served = memory.tool_calls.replied(reply, self.buffer, step.ts, replied_ns)
        yield from (self._call(each) for each in served)

        system_text = [item_of("system", piece, request.model) for piece in request.system()]
        start = [Part("added", "start", each.size, SYSTEM_PROMPT, ref=each.digest) for each in system_text]
        if start or definitions.parts or "thread" not in request.fields:  # Anthropic's threads keep both
            parts += conversation.start_with((*definitions.parts, *start))
        parts += change.parts()
        if any(unit == "web_searches" for unit, _ in step.extras):
            parts.append(Part("added", "tool", None, "web_search"))
        parts += [block.part(written=block.item.kind != "result") for block in reply]
        yield step.beside("context", id=step.id, conversation=conversation.id, parts=tuple(parts))
        rates = process.current().prices.rates(step.provider, step.model, step.usage, step.ts)
        unnamed = {block.tool for block in reply if block.item.kind == "call" and not block.item.server}
        unnamed.difference_update(conversation.tools)
        shares = conversation.shares.steps(step, parts, rates)
        conversation.unnamed_shares = [
            each for each in shares if each.cause == "tool" and each.name in unnamed
        ]
        yield from _named(
            conversation, [each for each in shares if each.cause != "tool" or each.name not in unnamed]
        )

        conversation.run, conversation.tokens = step.run, step.total_tokens
        stored_as = (reply_id, request.continues if "conversation" in request.fields else "")
        memory.conversations.keep(
            conversation, filter(None, stored_as if request.route.format.earlier else ())
        )

    def _advance(self, history: History) -> tuple[Conversation, Change, list[Part]]:
        """A request that was refused continues nothing: its conversation waits for the next one."""
        conversation, echo, continues = None, None, self.request.continues
        if self.step.total_tokens and continues:
            conversation = memory.conversations.take_stored(continues)
        elif self.step.total_tokens:
            conversation, echo = memory.conversations.take(history, self.step.run) or (None, None)
        unknown = [Part("added", "unlogged", None)] if continues and not conversation else []
        self._continued.append(conversation := conversation or Conversation())
        return conversation, conversation.advance(history, echo, stored=bool(continues)), unknown

    def _definitions(self) -> _Definitions:
        if not (found := memory.definitions.get(key := hash(self.request.tools))):
            listed = list(self.request.definitions())
            parts = tuple(
                Part("added", "start", len(text), TOOL_DEFINITIONS, ref=checksum(text), item=clean_name(name))
                for name, text in listed
            )
            # OpenAI's "computer_use_preview" is called as "computer".
            names = frozenset(name.removesuffix("_use_preview") for name, _ in listed)
            found = memory.definitions.put(key, _Definitions(names, parts))
        return found

    def _new_definitions(self, definitions: _Definitions) -> Iterator[Step]:
        """Each definition once per run, or once per process outside any run."""

        def is_first(content: object) -> bool:
            key = self.step.run, hash(content)
            return not memory.defined.get(key) and memory.defined.put(key, True)

        if definitions.parts and is_first(definitions.parts):
            for name, text in self.request.definitions():
                if is_first(text):
                    defined = self.step.beside("tool_defs", clean_name(name), seen_by="agent")
                    fill_sizes(defined, "", text, self.request.model)
                    yield defined

    def _name_tools(self, blocks: list[Block]) -> None:
        """A name that was not offered is one that the model made up, and may hold anything."""
        unseen_tools = any(name in self.request.fields for name in _PROVIDER_HAS_TOOLS)
        for block in blocks:
            if block.item.kind in ("call", "result") and not block.tool:
                call = block.call or block.item
                plausible = (unseen_tools or call.server) and _PLAIN_NAME.fullmatch(call.name)
                is_real = plausible or call.name in self._conversation.offered
                block.tool = clean_name(call.name) if is_real else NOT_OFFERED

    def _calls(self, calls: list[NewCall]) -> Iterator[Step]:
        """Those of the new calls that no other adapter has recorded."""
        tools = self._conversation.tools
        claims = memory.tool_calls.claim(calls, self.buffer, self.step.ts, self._conversation.offered)
        for result, recorded in claims.items():
            if result.tool != NOT_OFFERED:
                tools[result.tool] = recorded.step.server, recorded.step.name
        return (self._call(new) for new in calls if new.result not in claims)

    def _call(self, new: NewCall) -> Step:
        """The tool ran at some time between the model's asking and this request, so it has no duration."""
        block, asked = new
        named = clean_name(block.call.server) if block.call else "", block.tool
        server, name = named if named[0] else self._conversation.tools.get(block.tool, named)
        call = self.step.beside("call", name, server=server, seen_by="agent")
        if block.item.counted:
            call.output_bytes, call.output_tokens, call.confidence = block.item.counted
        if block.call and block.call.counted:
            call.input_bytes, call.input_tokens, confidence = block.call.counted
            call.confidence = weakest((confidence, call.confidence)) or Confidence.HEURISTIC
        if block.item.failed:
            call.outcome, call.error = "failed", "tool_error"
        if self.spans:
            start_ns = min(asked.replied_ns if asked else self.start_ns, self.start_ns)
            span = self.spans.tool_span(f"execute_tool {call.name}", start_ns)
            span.finish((self.start_ns - start_ns) // 1000, attributes.of_call(call), call.error)
        return call


def _named(conversation: Conversation, shares: list[Step]) -> list[Step]:
    """Take some shares out of their list, each under the name that its tool's calls are recorded by."""
    taken, shares[:] = shares[:], ()
    for share in taken:
        if share.cause == "tool" and not share.server:
            share.server, share.name = conversation.tools.get(share.name, ("", share.name))
    return taken


def _last_shares(continued: list[Conversation], position: int) -> list[Step]:
    for conversation in continued:
        if conversation.unnamed_shares and conversation.unnamed_shares[0].position == position:
            return _named(conversation, conversation.unnamed_shares)
    return []
