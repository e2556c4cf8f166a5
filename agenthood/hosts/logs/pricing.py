"""List prices for indexed turns."""

from functools import cache
from importlib.metadata import version

from agenthood.ledger.database import transaction
from agenthood.ledger.usage_index import Index
from agenthood.measure.prices import PriceBook
from agenthood.measure.usage import Usage

_listed = PriceBook()


def list_cost(provider: str, model: str, usage: Usage, ts: int, summed: int) -> int | None:
    if not summed:
        return _listed.cost(provider, model, usage, ts)
    rates = _listed.rates(provider, model, Usage(), ts)  # a sum must not reach a long-context tier
    return rates.cost(usage) if rates else None


def stored_usage(
    speed: str, fresh: int, read: int, write: int, output: int, hour: int, searches: int
) -> Usage:
    extras = (("web_searches", searches),) if searches else ()
    return Usage(fresh, read, write, output, hour, 0, extras, (("speed", speed),) if speed else ())


@cache
def price_list() -> str:
    return f"{version('genai-prices')} {version('agenthood-sidecar')}"


def reprice(index: Index) -> None:
    """After an upgrade, turns that are already indexed get the new list's prices."""
    labels = index.labels()

    def cost(label: int, ts: int, summed: int, *counts: int) -> int | None:
        names = labels[label]
        return list_cost(names.provider, names.model, stored_usage(names.speed, *counts), ts, summed)

    index.db.create_function("list_cost", 9, cost)
    with transaction(index.db):
        index.db.execute(
            """UPDATE turns SET cost = list_cost(
            label, ts, summed, input, cache_read, cache_write, output, cache_write_1h, searches)"""
        )
        index.set_fact("price list", price_list())
        index.revise()
