"""What a run has spent so far, for the program itself to read."""

from collections.abc import Iterable
from dataclasses import dataclass

from agenthood.records import Step


@dataclass(slots=True)
class Spend:
    """Totals of the model calls of a run and of the runs inside it. Any thread may add to them."""

    calls: int = 0
    tokens: int = 0
    cost: int | None = None  # nano-dollars, of the calls that have a price
    unpriced: int = 0

    def add(self, calls: Iterable[Step]) -> None:
        """Count model calls."""
        for call in calls:
            self.add_sums(call.count, call.total_tokens, call.cost, call.unpriced)

    def add_sums(self, calls: int, tokens: int, cost: int | None, unpriced: int) -> None:
        """This needs no lock, as Python switches threads only at calls and loops."""
        self.calls += calls
        self.tokens += tokens
        self.unpriced += unpriced
        if cost is not None:
            self.cost = (self.cost or 0) + cost
