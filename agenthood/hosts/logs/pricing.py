"""List prices for indexed requests."""

import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from msgspec import json

from agenthood.measure.prices.book import PriceBook, Product, Schedule, Tier
from agenthood.records import Usage
from agenthood.store.log_index import writes
from agenthood.store.log_index.index import Index

_listed = PriceBook()
_FACT, _SCHEDULES = "price list", "price schedules"


def prepare(provider: str, model: str, tier: Tier) -> None:
    """Look up all of a model's prices at once, which is faster than doing so for each quarter hour."""
    if (product := (provider, model, tier)) not in _listed.schedules:
        _listed.schedules[product] = _listed.schedule(*product)


def load_list() -> None:
    """Load the price list now if it will be needed, as it is when no model's prices were kept."""
    if not _listed.schedules:
        _listed.schedule("anthropic", "", ())


def cost_of(provider: str, model: str, usage: Usage, ts: int, summed: int) -> int | None:
    """The list price of a request, or of a sum of `summed` requests."""
    return _listed.cost(provider, model, usage, ts, summed)


def is_current(index: Index) -> bool:
    """Whether the index was priced from the list that is installed."""
    return index.fact(_FACT) == _edition()


def recall(index: Index) -> None:
    """Use the prices that `remember` kept, since importing the price list is slow."""
    _listed.schedules = schedules(index)


def schedules(index: Index) -> dict[Product, Schedule]:
    """The list prices that `remember` kept."""
    return dict(json.decode(index.fact(_SCHEDULES) or "[]", type=list[tuple[Product, Schedule]]))


def remember(index: Index) -> None:
    """Keep the prices of the models that were seen, for `recall`."""
    for product in writes.products(index):
        prepare(*product)
    index.set_fact(_SCHEDULES, json.encode(list(_listed.schedules.items())).decode())


def reprice(index: Index) -> None:
    """After an upgrade, requests that are already indexed get the new list's prices."""
    _listed.schedules = {}
    for product in writes.products(index):
        prepare(*product)
    writes.set_costs(index, cost_of)
    index.set_fact(_FACT, _edition())
    index.set_fact(_SCHEDULES, "")
    writes.commit(index)


@cache
def _edition() -> str:
    """A checksum of the code that sets prices. Importing it, or asking for its version, takes much longer."""
    table, ours = (
        Path(getattr(find_spec(name), "origin", "")) for name in ("genai_prices", PriceBook.__module__)
    )
    sources = (
        table.with_name("data.py"),
        table.with_name("types.py"),
        ours,
        *map(ours.with_name, ("catalog.py", "sellers.py")),
    )
    return " ".join(f"{zlib.crc32(source.read_bytes()):x}" for source in sources)
