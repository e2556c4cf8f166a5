"""What a tool's tokens go on to cost: they are in the prompt of every later turn, until compacted away.

A share is a part of the turns' cost, never an addition to it. docs/tool-cost.md has the method.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from agenthood.measure.prices import PER, Rates
from agenthood.model import Usage

Tool = TypeVar("Tool", bound=Hashable)

# Running sums are integers of this many parts to a token or a nano-dollar, so fractions of either add up.
_PARTS = PER * 10**18


class Part(NamedTuple):
    carried_tokens: int
    cost: int | None  # nano-dollars; None if no turn that it was in has a price
    unpriced: bool  # some turn that it was in has no price


class _Meter(NamedTuple):
    """What one token has run up, in parts, and over how many turns."""

    carried: int = 0
    cost: int = 0
    priced: int = 0
    unpriced: int = 0


@dataclass(slots=True)
class _Account:
    read_at: _Meter
    held: int = 0
    carried: int = 0
    cost: int = 0
    priced: bool = False
    unpriced: bool = False

    def charge(self, tokens: int, now: _Meter, before: _Meter = _Meter()) -> None:  # noqa: B008
        if tokens:
            self.carried += tokens * (now.carried - before.carried)
            self.cost += tokens * (now.cost - before.cost)
            self.priced |= now.priced > before.priced
            self.unpriced |= now.unpriced > before.unpriced


class Conversation(Generic[Tool]):
    """One context window. Tell it what happens, in order, and `take` the shares at any time.

    A turn moves one meter that all earlier results share, so its work does not grow with their number.
    """

    def __init__(self) -> None:
        self._accounts: dict[Tool, _Account] = {}
        self._meter = _Meter()
        self._held = 0  # tool tokens that an earlier prompt had in it
        self._new: dict[Tool, int] = {}  # those that the next prompt is the first to have
        self._opening: int | None = None  # the start of the prompt, which no tool's tokens are in
        self._last_prompt = 0
        self._output_left = 0  # of the latest turn, with the next two
        self._output_rate: int | None = None
        self._cost_left = 0

    def turn(self, usage: Usage, rates: Rates | None, cost: int | None = None) -> None:
        """A model request. `cost` is what it was billed, if that is not `rates.cost(usage)`."""
        new_tokens = sum(self._new.values())
        # Counts are estimates, and hosts trim history unannounced: tools never hold more than the prompt.
        new_room = min(new_tokens, usage.prompt)
        edge = usage.prompt - new_room
        old_room = min(self._held, edge)
        if self._opening is None:
            self._opening = edge
        # New tokens end the prompt. Old ones are spread between the opening and where the last prompt ended.
        end = min(edge, max(self._last_prompt, old_room))
        start = min(self._opening, end - old_room)
        self._last_prompt = usage.prompt

        new_cost = old_cost = 0
        if rates is not None:
            budget = (rates.cost(usage) if cost is None else cost) * _PARTS
            new_cost = min(_price(usage, rates, edge, usage.prompt), budget)
            if old_room:
                spread = _price(usage, rates, start, end) * old_room // (end - start)
                old_cost = min(spread, budget - new_cost)
            self._cost_left = budget - new_cost - old_cost
        self._output_left, self._output_rate = usage.output, None if rates is None else rates.output

        step = _step(self._held, old_room, old_cost, rates is not None)
        self._meter = _Meter(*map(int.__add__, self._meter, step))
        step = _step(new_tokens, new_room, new_cost, rates is not None)
        for tool, tokens in self._new.items():
            account = self._settled(tool)
            account.charge(tokens, step)
            account.held += tokens
        self._held += new_tokens
        self._new.clear()

    def called(self, tool: Tool, tokens: int) -> None:
        """The latest turn wrote a call's arguments: they are part of its output, and of later prompts."""
        account, written = self._settled(tool), min(tokens, self._output_left)
        self._output_left -= written
        if self._output_rate is None:
            account.unpriced |= written > 0
        else:
            cost = min(written * self._output_rate * (_PARTS // PER), self._cost_left)
            self._cost_left -= cost
            account.cost += cost
            account.priced = True
        self.add(tool, tokens)

    def add(self, tool: Tool, tokens: int) -> None:
        """A result, or anything else of a tool's, is in every prompt from the next one on."""
        self._new[tool] = self._new.get(tool, 0) + tokens

    def remove(self, tool: Tool, tokens: int) -> None:
        """Tokens that an earlier prompt had were trimmed from the history."""
        account = self._settled(tool)
        tokens = min(tokens, account.held)
        account.held -= tokens
        self._held -= tokens

    def compact(self) -> None:
        """The history was replaced by a summary, so nothing so far is carried further."""
        for tool in self._accounts:
            self._settled(tool).held = 0
        self._held, self._opening = 0, None
        self._new.clear()

    def take(self) -> dict[Tool, Part]:
        """Each tool's part since the last `take`. Fractions stay behind, so many takes add up to one."""
        parts = {}
        for tool in list(self._accounts):
            account = self._settled(tool)
            carried, account.carried = divmod(account.carried, _PARTS)
            cost, account.cost = divmod(account.cost, _PARTS)
            if account.priced or account.unpriced:
                parts[tool] = Part(carried, cost if account.priced else None, account.unpriced)
            account.priced = account.unpriced = False
        return parts

    def _settled(self, tool: Tool) -> _Account:
        if (account := self._accounts.get(tool)) is None:
            account = self._accounts[tool] = _Account(self._meter)
        account.charge(account.held, self._meter, account.read_at)
        account.read_at = self._meter
        return account


def _step(tokens: int, room: int, cost: int, priced: bool) -> _Meter:
    """One token's part of a turn. Rounded up here and down in `take`, so whole amounts come out whole."""
    if not tokens:
        return _Meter()
    return _Meter(-(-room * _PARTS // tokens), -(-cost // tokens), int(priced), int(not priced))


def _price(usage: Usage, rates: Rates, start: int, end: int) -> int:
    """What a stretch of the prompt cost. Caches hold prefixes: reads come first, then writes, then fresh."""
    total = position = 0
    for size, rate in (
        (usage.cache_read, rates.cache_read),
        (usage.cache_write_1h, rates.cache_write_1h),
        (usage.cache_write - usage.cache_write_1h, rates.cache_write),
        (usage.input, rates.input),
    ):
        total += max(min(end, position + size) - max(start, position), 0) * rate
        position += size
    return total * (_PARTS // PER)
