"""What a run has spent so far, for the program itself to read."""

from copy import copy
from typing import TYPE_CHECKING

from agenthood.core import process
from agenthood.guard import guard
from agenthood.records import Step

if TYPE_CHECKING:
    from agenthood.store.figures import Sums


class Spend:
    """Totals of the model calls of a run and of the runs inside it. Any thread may add to them."""

    def __init__(self) -> None:
        self.calls = self.tokens = 0
        self._cost = self._priced = self._unpriced = 0
        self._pending: dict[int, Step] = {}  # calls that the worker has yet to price, by identity

    def add(self, call: Step) -> None:
        """Count a model call. If its price is pending, `add_price` must follow."""
        self.calls += call.count
        self.tokens += call.total_tokens
        self._pending[id(call)] = call
        if not call.price_pending:
            self.add_price(call)

    def add_price(self, call: Step) -> None:
        """Count the cost of a call that `add` has seen, once."""
        key, unpriced = id(call), call.unpriced
        if key in self._pending:  # no call below, so no other thread sees it half done
            del self._pending[key]
            self._cost += call.cost or 0
            self._priced += call.cost is not None
            self._unpriced += unpriced

    def include(self, models: "Sums") -> None:
        """Count what a child program spent."""
        self.calls += models.calls
        self.tokens += models.total_tokens
        self._cost += models.cost
        self._priced += models.priced
        self._unpriced += models.unpriced

    def cost(self) -> tuple[int | None, int]:
        """Nano-dollars, or None if no call has a price; and how many calls have no known price."""
        cost, priced, unpriced, pending = self._cost, self._priced, self._unpriced, {**self._pending}
        for call in map(copy, pending.values()):  # the worker may be pricing the original
            if call.cost is None:
                with guard("prices"):
                    process.current().prices.price(call)
            cost += call.cost or 0
            priced += call.cost is not None
            unpriced += call.unpriced
        return cost if priced else None, unpriced
