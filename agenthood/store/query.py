"""A question to any store, and the parts of its answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from operator import itemgetter
from typing import NamedTuple

from agenthood.store.calendar import FOREVER
from agenthood.store.figures import Sums

Names = tuple[str, ...]  # some keys, or their values


@dataclass(frozen=True)
class Query:
    """A period in epoch milliseconds, without its end, and the values that each key in `where` may have.

    With no period, sums are those of a store's lifetime, including what `prune` has dropped.
    """

    since: int = 0
    until: int = FOREVER
    where: Mapping[str, Names] = field(default_factory=dict)
    zone: tzinfo | None = None  # where days are cut; None is the local zone

    def narrowed(self, **where: str) -> "Query":
        """The same query, for one value of some keys."""
        return replace(self, where={**self.where, **{key: (value,) for key, value in where.items()}})

    def without(self, *keys: str) -> "Query":
        """The same query, with no filter on some keys."""
        return replace(self, where={key: values for key, values in self.where.items() if key not in keys})

    def in_detail(self) -> "Query":
        """The same query, without what `prune` has dropped."""
        return replace(self, since=self.since or 1)


class Subtotal(NamedTuple):
    """Some steps that agree on the keys asked for, added up. Several subtotals may have the same names."""

    names: Names  # a step that lacks a key has the value ""
    sums: Sums
    first: int = 0  # the times of the first and the last step, where the store keeps them
    last: int = 0
    durations: str = ""  # of tool calls or hooks, for `figures.percentiles_ms`


def picker(known: Names, wanted: Names) -> Callable[[Names], Names]:
    """A function that takes the values of the wanted keys from those of all the known ones."""
    places = [known.index(key) for key in wanted]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))  # a tuple in every case
