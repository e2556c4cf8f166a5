"""Find the changes that would have made a conversation cheaper. `reports/explain/advice.py` words them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from agenthood.conversation import cache
from agenthood.conversation.conversation import Turn
from agenthood.conversation.prompt import Segment, price

LARGE_TOKENS = 5000  # or over `SIZEABLE_TOKENS`, and a quarter of the prompt that it came in
SIZEABLE_TOKENS = 2000
TRIMMED_TOKENS = 500  # what a large result is replayed at
LONG_SENDS = 3
UNNAMED = "#"  # begins the `item` of a tool or skill whose name is not fit to be shown


class Key(NamedTuple):
    """What a saving is about: its kind, and a reason, model, tool or piece of the starting context."""

    kind: str
    name: str
    server: str = ""


class Saving(Struct, gc=False):
    """What one change would have saved, in nano-dollars, and on how many occasions."""

    cost: float = 0.0
    count: int = 0
    tokens: int = 0  # on the largest occasion
    items: tuple[str, ...] = ()  # the names of unused tools or skills, the most expensive first

    def add(self, cost: float, count: int, tokens: int) -> None:
        """Take in more occasions."""
        self.cost += cost
        self.count += count
        if tokens > self.tokens:
            self.tokens = tokens


class _Opening(NamedTuple):
    """A conversation's starting context, which a later one with the same start could read from the cache."""

    ts: int
    last_ts: int
    model: str
    start: int  # a hash of the starting context
    tokens: int  # of it, that were sent as fresh input
    gain: float  # if they are read, and not written


class Waste:
    """What could have been saved. Some of it shows only across conversations, so add them all first."""

    def __init__(self) -> None:
        self._found: defaultdict[Key, Saving] = defaultdict(Saving)
        self._openings: list[_Opening] = []
        self._defined: defaultdict[tuple[str, str, str, str], float] = defaultdict(float)
        self._used: set[tuple[str, str, str]] = set()  # owner, server, and the tool, the skill or ""

    def add(self, other: "Waste") -> None:
        """Add what was found in other conversations."""
        for key, saving in other._found.items():
            self._found[key].add(saving.cost, saving.count, saving.tokens)
        for definition, cost in other._defined.items():
            self._defined[definition] += cost
        self._openings += other._openings
        self._used |= other._used

    def find(self, turns: list[Turn], owner: str) -> None:
        """Look through one conversation, whose costs have been added up."""
        called = set()
        for at, turn in enumerate(turns):
            if turn.request.billed:
                self._caching(turn)
            for segment in turn.added:
                part = segment.part
                if part.cause == "tool":
                    if part.failed and at:
                        self._failure(segment, turns[at - 1], turn)
                    elif segment.size > SIZEABLE_TOKENS:
                        self._large(segment, turn)
                    called.add((part.server, part.name))
                elif part.cause == "start" and (part.item or part.server):
                    self._defined[owner, part.name, part.server, part.item] += segment.cost
                elif part.item:  # the user named a skill
                    called.add(("", part.item))
        written = [segment.part for turn in turns for segment in turn.written]
        for part in chain(written, *(turn.request.unsent for turn in turns if turn.request.unsent)):
            if part.cause == "tool":
                called.add((part.server, part.name))
                called.add(("", part.item))
        self._used.update((owner, server, each) for server, name in called for each in (name, ""))
        if turns:
            self._opening(turns[0], turns[-1].request.ts)

    def savings(self) -> dict[Key, Saving]:
        """Each saving, however small."""
        whole = Waste()
        whole.add(self)
        for opening in self._repeated_openings():
            whole._found[Key("uncached_prefix", opening.model)].add(opening.gain, 1, opening.tokens)
        for (owner, piece, server, item), cost in sorted(self._defined.items(), key=lambda each: -each[1]):
            if (owner, server, item) not in self._used:
                saving = whole._found[Key("unused_definitions", "" if server else piece, server)]
                new = bool(item) and item not in saving.items
                saving.add(cost, new, 0)
                saving.items += (item,) if new and not item.startswith(UNNAMED) else ()
        return {key: saving for key, saving in whole._found.items() if saving.cost > 0}

    def cache_losses(self) -> float:
        """What cache misses cost above the read price."""
        return sum(
            each.cost for key, each in self._found.items() if key.kind.startswith("cache_") and each.cost > 0
        )

    def _caching(self, turn: Turn) -> None:
        """Price a cache miss as a read, and price fresh input as if caching had been on."""
        usage, prices = turn.request.usage, turn.prices
        if loss := turn.loss:
            kind = "cache_expired" if loss.reason == cache.EXPIRED else "cache_broken"
            self._found[Key(kind, loss.reason)].add(loss.cost, 1, loss.tokens)
        if usage.input and usage.prompt >= cache.MIN_CACHED_TOKENS:
            read = min(turn.uncached, usage.input)
            premium = (usage.input - read) * (prices.cache_write - prices.input)
            gain = read * (prices.input - prices.cache_read) - premium
            self._found[Key("uncached_prefix", turn.request.model)].add(gain, read > 0, read)

    def _opening(self, turn: Turn, last_ts: int) -> None:
        request, start = turn.request, [each for each in turn.added if each.source[0] == "start"]
        size = sum(each.size for each in start)
        if size >= cache.MIN_CACHED_TOKENS and all(each.part.ref for each in start):
            cached = request.usage.cache_read or request.usage.cache_write or not request.billed
            tokens, same = 0 if cached else size, hash(tuple(each.part.ref for each in start))
            gain = tokens * (turn.prices.cache_write - turn.prices.cache_read)
            self._openings.append(_Opening(request.ts, last_ts, request.model, same, tokens, gain))

    def _repeated_openings(self) -> Iterator[_Opening]:
        warm_until: dict[tuple[str, int], int] = {}
        for opening in sorted(self._openings):
            until = warm_until.get((opening.model, opening.start), -1)
            if opening.tokens and opening.ts <= until:
                yield opening
            warm_until[opening.model, opening.start] = max(until, opening.last_ts + cache.SHORT_LIFE_MS)

    def _large(self, result: Segment, turn: Turn) -> None:
        large = result.size >= LARGE_TOKENS or result.size * 4 >= turn.request.usage.prompt
        if large and result.sends >= LONG_SENDS and result.part.size is not None:
            saved = result.cost * (1 - TRIMMED_TOKENS / result.size)
            self._found[Key("large_result", *result.source[1:])].add(saved, 1, result.size)

    def _failure(self, result: Segment, before: Turn, turn: Turn) -> None:
        """If a failed call was retried, count it, its result, and its request if that made no other call."""
        if any(each.source == result.source for each in turn.written):
            calls = [each for each in before.written if each.source[0] == "tool"]
            saved = result.cost + sum(each.cost for each in calls if each.part.ref == result.part.ref)
            if len(calls) == 1 and turn.request.billed:
                saved += price(turn.prices.bands, 0, before.request.usage.prompt)
                saved -= turn.loss.cost if turn.loss else 0  # the next request would have missed instead
            self._found[Key("repeated_failure", *result.source[1:])].add(max(saved, 0), 1, result.size)
