"""List prices for indexed turns."""

import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from msgspec import json

from agenthood.measure.prices import PriceBook, Product, Schedule
from agenthood.model import Usage
from agenthood.store import usage_writes
from agenthood.store.usage_index import Index

_listed = PriceBook()
_FACT, _SCHEDULES = "price list", "price schedules"


def cost_of(provider: str, model: str, usage: Usage, ts: int, summed: int) -> int | None:
    if not summed:
        return _listed.cost(provider, model, usage, ts)
    rates = _listed.rates(provider, model, Usage(), ts)  # a sum must not reach a long-context tier
    return rates.cost(usage) if rates else None


def stored_usage(speed: str, *counts: int) -> Usage:
    """From a turn's four buckets, 1-hour cache writes and searches."""
    fresh, read, write, output, hour, searches = counts
    extras = (("web_searches", searches),) if searches else ()
    return Usage(fresh, read, write, output, hour, 0, extras, _tier(speed))


def _tier(speed: str) -> tuple[tuple[str, str], ...]:
    return (("speed", speed),) if speed else ()


def is_current(index: Index) -> bool:
    return index.fact(_FACT) == _edition()


def recall(index: Index) -> None:
    """Importing the price list takes longer than all the rest of a report that has a few new turns."""
    _listed.schedules = dict(json.decode(index.fact(_SCHEDULES) or "[]", type=list[tuple[Product, Schedule]]))


def remember(index: Index) -> None:
    for provider, model, speed in index.db.execute("SELECT DISTINCT provider, model, speed FROM labels"):
        if (product := (provider, model, _tier(speed))) not in _listed.schedules:
            _listed.schedules[product] = _listed.schedule(*product)
    index.set_fact(_SCHEDULES, json.encode(list(_listed.schedules.items())).decode())


def reprice(index: Index) -> None:
    """After an upgrade, turns that are already indexed get the new list's prices."""
    labels, _listed.schedules = index.labels(), {}

    def cost(label: int, ts: int, summed: int, *counts: int) -> int | None:
        names = labels[label]
        return cost_of(names.provider, names.model, stored_usage(names.speed, *counts), ts, summed)

    usage_writes.set_costs(index, cost)
    index.set_fact(_FACT, _edition())
    index.set_fact(_SCHEDULES, "")
    usage_writes.commit(index)


@cache
def _edition() -> str:
    """A checksum of the code that sets prices. Importing it, or asking for its version, takes much longer."""
    table, ours = (
        Path(getattr(find_spec(name), "origin", "")) for name in ("genai_prices", PriceBook.__module__)
    )
    sources = table.with_name("data.py"), table.with_name("types.py"), ours, ours.with_name("catalog.py")
    return " ".join(f"{zlib.crc32(source.read_bytes()):x}" for source in sources)
