"""Price usage in nano-dollars, offline, from the user's prices and then from genai-prices."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agenthood.config.settings import Price
from agenthood.model import NANO, Step, Usage, clean_name

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

PER = 10**6  # rates are nano-dollars per this many tokens
_SLOT_MS = 15 * 60_000  # prices change on dates, and off-peak prices on the quarter hour
_DATE = re.compile(r"[-@](20\d{6}|20\d\d-\d\d-\d\d)$")
_KEYS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "output_mtok")


class Rates(NamedTuple):
    """Nano-dollars per `PER` tokens, and per request."""

    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    request: int = 0

    def cost(self, usage: Usage) -> int:
        scaled = (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_1h) * self.cache_write
            + usage.cache_write_1h * self.cache_write_1h
            + usage.output * self.output
        )
        return (scaled + PER // 2) // PER + self.request


Tiers = list[tuple[int, Rates]]  # rates for prompts longer than each start, the highest start first
Product = tuple[str, str, tuple[tuple[str, str], ...]]  # a provider, a model and a `Usage.tier`
Schedule = list[tuple[int, Tiers]]  # from each time on, the latest first; no tiers where no price is known


class _Card(NamedTuple):
    tiers: Tiers
    listed: "ModelPrice | None" = None

    def rates(self, prompt: int) -> Rates:
        for start, rates in self.tiers:
            if prompt > start:
                return rates
        raise ValueError("negative prompt size")


class PriceBook:
    """A provider may be "", which leaves the choice to the model's name. `ts` is epoch milliseconds."""

    def __init__(self, own: Mapping[str, Price] | None = None) -> None:
        self._own = {name.lower(): price for name, price in (own or {}).items()}
        self._listed: dict[object, _Card | None] = {}
        self._card = lru_cache(maxsize=4096)(self._find_card)
        self.schedules: dict[Product, Schedule] = {}  # kept from `schedule`, these spare a slow import

    def rates(self, provider: str, model: str, usage: Usage, ts: int) -> Rates | None:
        """The rates that one request pays: long-context tiers depend on its prompt, never on a sum."""
        card = self._card(provider, model, ts // _SLOT_MS, usage.tier)
        return card.rates(usage.prompt) if card else None

    def cost(self, provider: str, model: str, usage: Usage, ts: int) -> int | None:
        """One request's cost, or None if no price is known."""
        card = self._card(provider, model, ts // _SLOT_MS, usage.tier, bool(usage.extras))
        if card is None:
            return None
        if usage.extras and card.listed is not None:
            return _cost_with_extras(card.listed, usage)
        return card.rates(usage.prompt).cost(usage)

    def price(self, step: Step) -> None:
        """Give a model request its provider, if it has none, and its cost."""
        from agenthood.measure import catalog

        provider = catalog.provider_id(step.provider) or catalog.maker_of(step.model) or "unknown"
        step.provider, step.price_pending = clean_name(provider), False
        if step.total_tokens or step.extras:
            step.cost = self.cost(provider, step.model, step.usage, step.ts)

    def own(self, provider: str, model: str) -> Rates | None:
        """The user's own price, which has no tiers and no dates."""
        for name in (model, _DATE.sub("", model)):
            if own := self._own.get(f"{provider}/{name}".lower()) or self._own.get(name.lower()):
                return _rates(own.input, own.cache_read, own.cache_write, own.cache_write_1h, own.output)
        return None

    def schedule(self, provider: str, model: str, tier: tuple[tuple[str, str], ...]) -> Schedule:
        """All of a model's list prices for tokens, or nothing if they change with the time of day."""
        from agenthood.measure import catalog

        starts = catalog.price_starts(provider, model)
        cards = ((start, self._from_list(provider, model, start // _SLOT_MS, tier)) for start in starts)
        return [(start, card.tiers if card else []) for start, card in cards]

    def _find_card(
        self, provider: str, model: str, slot: int, tier: tuple[tuple[str, str], ...], extras: bool = False
    ) -> _Card | None:
        if self._own and (own := self.own(provider, model)):
            return _Card([(-1, own)])
        for start, tiers in () if extras else self.schedules.get((provider, model, tier), ()):
            if slot * _SLOT_MS >= start:
                return _Card(tiers) if tiers else None
        return self._from_list(provider, model, slot, tier)

    def _from_list(
        self, provider: str, model: str, slot: int, tier: tuple[tuple[str, str], ...]
    ) -> _Card | None:
        from agenthood.measure import catalog  # slow to import

        info = catalog.find(provider, model)
        if info is None:
            return None
        listed = info.get_prices(datetime.fromtimestamp(slot * _SLOT_MS / 1000, UTC), dict(tier))
        identity = tuple(
            (key, id(price)) for key, price in vars(listed).items()
        )  # the table's objects live on
        if identity not in self._listed:
            self._listed[identity] = _listed_card(listed)
        return self._listed[identity]


def _listed_card(listed: "ModelPrice") -> _Card | None:
    prices = [getattr(listed, key) for key in (*_KEYS, "requests_kcount")]
    if vars(listed) and prices == [None] * len(prices):
        return None  # sold by the second or the image, so tokens say nothing of its cost
    starts = sorted(
        {-1, *(step.start for price in prices for step in getattr(price, "tiers", ()))}, reverse=True
    )
    return _Card([(start, _rates(*(_above(start, price) for price in prices))) for start in starts], listed)


def _above(start: int, price: object) -> Decimal | None:
    steps = [step.price for step in getattr(price, "tiers", ()) if step.start <= start]
    return steps[-1] if steps else getattr(price, "base", price)  # type: ignore[arg-type]


def _rates(*dollars: Decimal | float | None) -> Rates:
    nano = [None if each is None else round(Decimal(str(each)) * NANO) for each in dollars]
    fresh, read, write, hour, output, per_thousand_requests = (*nano, None)[:6]
    fresh = fresh or 0
    write = fresh if write is None else write
    return Rates(
        fresh,
        fresh if read is None else read,
        write,
        write if hour is None else hour,
        output or 0,
        (per_thousand_requests or 0) // 1000,
    )


def _cost_with_extras(listed: "ModelPrice", usage: Usage) -> int:
    """Audio, images and searches have their own prices; the library's slower arithmetic knows them."""
    from genai_prices import Usage as Units

    units = Units(
        input_tokens=usage.prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        **{"cache_audio_read_tokens": 0, **dict(usage.extras)},
    )
    return round(listed.calc_price(units)["total_price"] * NANO)
