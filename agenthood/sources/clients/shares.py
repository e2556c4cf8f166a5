"""Each tool's share of a conversation's model calls. `measure.carry` does the arithmetic."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agenthood.analysis.carry import Conversation
from agenthood.model import Step, Usage
from agenthood.runtime import process
from agenthood.sources.clients.recent import Recent

Tool = tuple[str, str]  # server and name

renamed: Recent[Tool, Tool] = Recent(4096)  # from the model's name for a decorated tool to its own


class Bill:
    def __init__(self) -> None:
        self._carry = Conversation[Tool]()
        self._held: Counter[Tool] = Counter()
        self._run: str | None = None  # that made the latest turn

    def follow(self, held: Counter[Tool], new: Iterable[tuple[Tool, int, int]], run: str) -> None:
        """Catch up with a request: all that it holds, and its new calls' argument and result tokens."""
        for tool, arguments, result in new:
            # The turn that wrote the arguments is part of the cost of its own run only.
            (self._carry.called if run == self._run else self._carry.add)(tool, arguments)
            self._carry.add(tool, result)
            self._held[tool] += arguments + result
        for tool, tokens in (self._held - held).items():
            self._carry.remove(tool, tokens)
        for tool, tokens in (held - self._held).items():
            self._carry.add(tool, tokens)
        self._held = held.copy()

    def charge(self, call: Step, usage: Usage) -> Iterator[Step]:
        if call.total_tokens:
            rates = process.current().prices.rates(call.provider, call.model, usage, call.ts)
            self._carry.turn(usage, rates, call.cost)
            self._run = call.run
        for tool, part in self._carry.take().items():
            server, name = renamed.get(tool) or tool
            share = call.beside("share", name, server=server, cause="tool", seen_by="agent", cost=part.cost)
            share.carried_tokens = part.carried_tokens
            yield share
