"""Size the parts of a conversation by the provider's own counts, one request at a time.

Between two requests the prompt grows by the first one's reply and by whatever was added. Each new part is
estimated from its bytes, and the estimates are scaled to that growth. docs/explain.md has the method.
"""

from collections.abc import Sequence

from msgspec import Struct

from agenthood.analysis import cache
from agenthood.analysis.prompt import Prompt, Segment, Source, apportion
from agenthood.analysis.request import Prices, Request, prices_of
from agenthood.measure.families import OTHER, family_of
from agenthood.model import Cause, Part

TOOL_DEFINITIONS, SYSTEM_PROMPT = "tool definitions", "system prompt"  # pieces of the starting context
UNLOGGED: Source = ("unlogged", "", "")
FEES: Source = ("unlogged", "fees", "")

_PROSE = 0.8  # tokens in a byte of prose, over those in a byte of a tool's result
_MESSAGE_TOKENS = 4
# How far estimates may be scaled. Claude's hosts add text that they do not log, so they get less room.
_NARROW, _WIDE = (0.5, 1.5), (0.2, 5.0)
_PRIOR_TOKENS = 2000  # the weight of a family's bytes per token against what a conversation shows
_TRIM_SPREAD = 20  # history that vanished is taken from this many times as much of the newest


class Turn(Struct, gc=False):
    """What the analysis made of one request."""

    request: Request
    prices: Prices
    added: list[Segment]
    written: list[Segment]
    compacted: bool = False
    loss: cache.Loss | None = None
    uncached: int = 0  # tokens that were sent before and could have been read from the cache


class Conversation:
    """One context window. With `whole`, its parts are all of each prompt, as a log's never are."""

    def __init__(self, whole: bool, prompt: Prompt | None = None) -> None:
        self.prompt = prompt or Prompt()  # after a turn: that request's prompt
        self.turns = 0
        self._whole, self._family, self._cache = whole, OTHER, cache.Cache()
        self._waiting: list[Part] = []
        self._reply: list[Segment] = []
        self._reply_counted = True
        self._by_ref: dict[int, list[Segment]] = {}
        self._thoughts: list[Segment] = []
        self._true = self._estimated = float(_PRIOR_TOKENS)
        self._unchanged, self._change = 0, ""

    def turn(self, request: Request) -> Turn:
        """Take the next request. Its segments' costs grow with later turns, until `finish`."""
        self.turns += 1
        self._family = family = family_of(request.model)
        turn = Turn(request, prices_of(request), [], [])
        self._waiting += [part for part in request.parts if part.change != "written"]
        if request.usage.prompt:  # else it failed, and the next request sends the same parts
            self._send(turn)
            turn.loss, turn.uncached = self._cache.follow(
                request, turn.prices, self._unchanged, self._change, family.claude
            )
            if request.billed:
                self.prompt.charge(turn.prices.bands)
        self._write(turn, [part for part in request.parts if part.change == "written"])
        return turn

    def finish(self) -> None:
        """Add up every segment's cost."""
        self.prompt.cut(0)

    def estimate(self, part: Part) -> float:
        """A part's tokens, from its bytes."""
        family = self._family
        tokens = (part.size or 0) / family.bytes_per_token * self._true / self._estimated
        if part.cause == "tool":
            return tokens + (family.call_tokens if part.change == "written" else family.result_tokens)
        return (
            tokens + _MESSAGE_TOKENS if part.name == TOOL_DEFINITIONS else tokens * _PROSE + _MESSAGE_TOKENS
        )

    def _send(self, turn: Turn) -> None:
        """Bring the prompt to the size that the provider reported."""
        prompt, parts, self._waiting = self.prompt, self._waiting, []
        self._unchanged, self._change, opening = prompt.size, "", not prompt.size
        reply, self._reply = self._reply, []
        if self._reply_counted:
            self._append(reply)
            reply = []
        added: list[Part] = []
        removed: list[Segment] = []
        for part in parts:
            if part.change == "added":
                added.append(part)
            elif part.change == "compacted":
                turn.compacted, reply = True, []
                added = [each for each in added if each.cause == "start" and opening]
            elif same := self._by_ref.get(part.ref):
                removed.append(same.pop())
        self._remove(removed)
        if turn.compacted:
            self._compact(added)
        if opening and not self._whole:
            added = _with_unlogged_start(added)
        starts = self._whole or opening or turn.compacted  # a host adds later instructions as messages
        turn.added = [self._segment(part, part.cause if starts else _later(part.cause)) for part in added]
        self._anchor(turn, reply + turn.added)

    def _anchor(self, turn: Turn, new: list[Segment]) -> None:
        prompt, reported = self.prompt, turn.request.usage.prompt
        weights = [self.estimate(segment.part) for segment in new]
        expected = sum(weights)
        if self._thoughts:
            self._drop_thoughts(reported - prompt.size - expected, new)
        growth = reported - prompt.size
        low, high = _NARROW if self._family.claude and not self._whole else _WIDE
        unsized = [at for at, segment in enumerate(new) if segment.part.size is None]
        if unsized and growth > expected:
            for at in unsized:
                weights[at] += (growth - expected) / len(unsized)
        elif new and low * expected <= growth <= high * expected:
            if not unsized and prompt.size:
                self._true += growth
                self._estimated += expected * self._estimated / (self._true - growth)
        elif growth > expected:
            rest = self._segment(Part("added", "summary" if turn.compacted else "unlogged"))
            turn.added.append(rest)
            new, weights = [*new, rest], [*weights, growth - expected]
        elif prompt.size:
            self._trim(min(round(expected), reported) - growth)
        for segment, tokens in zip(new, apportion(reported - prompt.size, weights), strict=True):
            segment.size = segment.tokens = tokens
        if start := [segment for segment in new if segment.source[0] == "start"]:
            self._changed(position := self._start_size(), start)
            prompt.insert(position, start)
            new = [segment for segment in new if segment.source[0] != "start"]
        self._append(new)

    def _write(self, turn: Turn, parts: list[Part]) -> None:
        """Split the output. Thinking is what the provider says it is, or else what the rest leaves."""
        request, output = turn.request, turn.request.usage.output
        reasoning = min(request.usage.reasoning, output)
        if reasoning:
            parts = [Part("written", "thinking"), *(part for part in parts if part.cause != "thinking")]
        if output > reasoning and len(parts) == bool(reasoning):
            parts.append(Part("written", "assistant" if self._whole else "unlogged"))
        turn.written = written = [self._segment(part) for part in parts]
        weights = [self.estimate(part) for part in parts]
        if reasoning:
            sizes = [reasoning, *apportion(output - reasoning, weights[1:])]
        else:
            hidden = [at for at, part in enumerate(parts) if part.size is None or part.cause == "thinking"]
            if hidden and (rest := output - sum(weights)) > 0:
                weights[hidden[0]] += rest
            sizes = apportion(output, weights)
        for segment, tokens in zip(written, sizes, strict=True):
            segment.size = segment.tokens = tokens
            if request.billed:
                segment.written, segment.cost = tokens, tokens * turn.prices.output
                segment.unpriced = request.cost is None
        if request.usage.prompt:
            self._reply, self._reply_counted = written, request.final

    def _segment(self, part: Part, cause: Cause = "") -> Segment:
        segment = Segment((cause or part.cause, part.name, part.server), part, self.turns)
        if part.ref:
            self._by_ref.setdefault(part.ref, []).append(segment)
        return segment

    def _append(self, segments: list[Segment]) -> None:
        for segment in segments:
            self.prompt.append(segment)
            if segment.source[0] == "thinking":
                self._thoughts.append(segment)

    def _drop_thoughts(self, surprise: float, new: list[Segment]) -> None:
        """Some models forget their thinking at a user's message, and some APIs never send it back."""
        if surprise >= 0:
            return
        if any(segment.source[0] == "user" for segment in new):
            first = 0
        elif self._family.claude and not self._whole:
            return
        else:
            first = len(self._thoughts) - 1
        thoughts = self._thoughts[first:]
        if abs(surprise + sum(segment.tokens for segment in thoughts)) < -surprise:
            self._remove(thoughts)
            del self._thoughts[first:]

    def _compact(self, added: list[Part]) -> None:
        """Only the starting context stays, and of that only what the host did not add again."""
        again = {(part.cause, part.name, part.server) for part in added}
        self._remove(
            [each for each in self.prompt.segments if each.source[0] != "start" or each.source in again]
        )
        self._by_ref = {each.part.ref: [each] for each in self.prompt.segments}
        self._thoughts.clear()
        self._cache.forget()

    def _remove(self, segments: list[Segment]) -> None:
        if sent := [segment for segment in segments if segment in self.prompt]:
            self._changed(min(segment.start for segment in sent), sent)
            self.prompt.resize(dict.fromkeys(sent, 0))

    def _trim(self, tokens: int) -> None:
        """The history shrank unannounced. What was never explained goes first, and the start goes last."""
        prompt, target = self.prompt, self.prompt.size - tokens
        recent = prompt.tail(tokens * _TRIM_SPREAD, self._start_size())
        for segments in ([each for each in recent if each.source == UNLOGGED], recent, prompt.segments):
            if prompt.size > target and (sent := [each for each in segments if each.tokens]):
                sizes = [each.tokens for each in sent]
                left = apportion(max(sum(sizes) - (prompt.size - target), 0), sizes)
                self._unchanged = min(self._unchanged, sent[0].start)
                prompt.resize(dict(zip(sent, left, strict=True)))

    def _changed(self, position: int, segments: Sequence[Segment]) -> None:
        """Note an edit of what was sent before, since that breaks the cache from there on."""
        if position < self._unchanged:
            self._unchanged = position
            names = {segment.source[1] for segment in segments if segment.source[0] == "start"}
            if TOOL_DEFINITIONS in names:
                self._unchanged, self._change = 0, cache.TOOLS_CHANGED
            else:
                self._change = cache.SYSTEM_CHANGED if names else cache.MESSAGES_CHANGED

    def _start_size(self) -> int:
        later = (each.start for each in self.prompt.segments if each.source[0] != "start")
        return next(later, self.prompt.size)


def _with_unlogged_start(parts: list[Part]) -> list[Part]:
    """What a log leaves out of a first prompt is its system prompt or its tools."""
    logged = {part.name for part in parts if part.cause == "start"}
    if TOOL_DEFINITIONS in logged:
        return parts
    return [
        Part(
            "added", "start", None, TOOL_DEFINITIONS if SYSTEM_PROMPT in logged else "system prompt and tools"
        ),
        *parts,
    ]


def _later(cause: Cause) -> Cause:
    return "attachment" if cause == "start" else cause
