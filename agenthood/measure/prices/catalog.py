"""Find a model's rates in genai-prices' bundled table: by exact name, declared alias or release only."""

import re
from calendar import timegm
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from genai_prices import types
from genai_prices.data_snapshot import get_snapshot
from genai_prices.data_units import unit_data

from agenthood.measure.prices.sellers import behind, closed_maker, provider_id

_UNITS = {unit["price_key"]: (name, unit["per"]) for name, unit in unit_data.items()}
_RELEASE = re.compile(
    r"[-@](20\d{6}|20\d\d-\d\d-\d\d|[01]\d-?[0-3]\d|[01]\d-20\d\d|00\d|latest|preview|v\d(:\d)?)$|:\d$"
)
# What a name has besides the model: a folder, a context size, or a fine-tune's owner and id.
_DECORATION = re.compile(r"^models/|\[\w+\]$")
_FINE_TUNE = re.compile(r"(ft:[^:]+):.*")
_BEDROCK_REGION = re.compile(r"^(us|us-gov|eu|apac|au|jp|ca|in|global)\.")
# What sellers charge for a tier, for the models whose entry in the table does not say.
_TIER_FACTORS = {
    ("processing", "batch"): dict.fromkeys(
        ("openai", "anthropic", "google", "azure", "aws", "mistral", "groq"), Decimal("0.5")
    ),
    ("service_tier", "flex"): dict.fromkeys(("openai", "google", "azure", "aws"), Decimal("0.5")),
    ("service_tier", "priority"): {"google": Decimal("1.8"), "aws": Decimal("1.75")},
}
_RETIRED_FAST_MODES = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}  # which old logs have
_REGION_FACTOR = Decimal("1.1")
_OPENAI_BY_REGION = re.compile(r"gpt-(5\.[4-9]|[6-9])")


class Listing(NamedTuple):
    """A model in a seller's price list."""

    seller: str
    info: types.ModelInfo


@lru_cache(maxsize=1024)
def maker_of(model: str) -> str | None:
    """The provider that a model's name points to."""
    prefix, _, name = model.lower().removeprefix("models/").partition("/")
    providers = get_snapshot().providers
    if name and any(each.id == provider_id(prefix) for each in providers):
        return provider_id(prefix)
    if name and not prefix.startswith(("@", "accounts")):
        return None
    whole = model.lower().removeprefix("models/")
    matching = (each.id for each in providers if each.model_match and each.model_match.is_match(whole))
    return closed_maker(whole) or next(matching, None)


@lru_cache(maxsize=1024)
def find(provider: str, model: str) -> Listing | None:
    """A provider that is empty, or that does not list the model, leaves the choice to the model's name."""
    model = _FINE_TUNE.sub(r"\1", _DECORATION.sub("", model.lower()))
    provider = provider_id(provider) or maker_of(model) or ""
    if listing := _listed_by(provider, model):
        return listing
    passed_on = behind(provider, model)
    return _listed_by(*passed_on) if passed_on else None


def rates(
    listing: Listing, ts: int, tier: tuple[tuple[str, str], ...]
) -> list[tuple[int, dict[str, Decimal]]]:
    """Dollars for a million of each unit, for prompts longer than each start, the highest start first."""
    when = datetime.fromtimestamp(ts / 1000, UTC)
    prices = {
        key: price
        for key, price in vars(listing.info.get_prices(when, dict(tier))).items()
        if price is not None
    }
    starts = {-1, *(step.start for price in prices.values() for step in getattr(price, "tiers", ()))}
    factor = _factor(listing, when, tier)
    tiers: list[tuple[int, dict[str, Decimal]]] = [(start, {}) for start in sorted(starts, reverse=True)]
    for key, price in prices.items():
        unit, per = _UNITS[key]
        for start, dollars in tiers:
            dollars[unit] = _above(start, price) * 10**6 / per * (1 if unit.endswith("searches") else factor)
    if "cache_write_mtok" in prices and listing.info.id.startswith("gpt-"):
        for _, dollars in tiers:  # the table has only the rate for 30 minutes
            dollars["cache_write_12h_tokens"] = 2 * dollars["cache_write_tokens"]
    return tiers


def price_starts(provider: str, model: str) -> list[int]:
    """When a model's prices began, in epoch milliseconds and the latest first, if only dates matter."""
    listing, starts = find(provider, model), {0}
    dated = listing.info.prices if listing and isinstance(listing.info.prices, list) else []
    for price in (*dated, *((listing.info.price_variants or ()) if listing else ())):
        if isinstance(price.constraint, types.StartDateConstraint):
            starts.add(timegm(price.constraint.start_date.timetuple()) * 1000)
        elif price.constraint is not None:
            return []
    return sorted(starts, reverse=True)


def _factor(listing: Listing, when: datetime, tier: tuple[tuple[str, str], ...]) -> Decimal:
    """The modifiers that the table has no rates for."""
    seller, info = listing
    factor = Decimal(1)
    for key, value in tier:
        variants = [each for each in info.price_variants or () if each.when.get(key) == value]
        if any(not each.constraint or each.constraint.active(when) for each in variants):
            continue
        factor *= _TIER_FACTORS.get((key, value), {}).get(seller) or _first_ratio(info, variants)
        if (seller, key, value) == ("anthropic", "inference_geo", "us") or (
            (seller, key) == ("openai", "region") and _OPENAI_BY_REGION.match(info.id)
        ):
            factor *= _REGION_FACTOR
        elif (key, value) == ("speed", "fast"):
            factor *= _RETIRED_FAST_MODES.get(info.id, 1)
    return factor


def _first_ratio(info: types.ModelInfo, variants: list[types.PriceVariant]) -> Decimal:
    """The table dates a tier from when it was written down. Before that, it stood in the same ratio."""
    if starts := [
        (each.constraint.start_date, each.prices)
        for each in variants
        if isinstance(each.constraint, types.StartDateConstraint)
    ]:
        day, prices = min(starts, key=lambda start: start[0])
        standard = info.get_prices(datetime(day.year, day.month, day.day, tzinfo=UTC))
        if prices.input_mtok and standard.input_mtok:
            return _above(-1, prices.input_mtok) / _above(-1, standard.input_mtok)
    return Decimal(1)


def _above(start: int, price: Decimal | types.TieredPrices) -> Decimal:
    if not isinstance(price, types.TieredPrices):
        return price
    return next((step.price for step in reversed(price.tiers) if step.start <= start), price.base)


def _listed_by(provider: str, model: str) -> Listing | None:
    providers = get_snapshot().providers
    seller = next((each for each in providers if each.id == provider), None)
    if seller is None:
        return None
    prefix, _, bare = model.partition("/")
    names = [model, bare] if bare and provider_id(prefix) == provider else [model]
    if provider == "aws":
        names.append(_BEDROCK_REGION.sub("", names[-1]))
    for name in names:
        spellings = list(_without_releases(name))
        for spelling in spellings:
            info = seller.find_model(spelling, all_providers=providers)
            if info and any(each == info.id.lower() or _declares(info.match, each) for each in spellings):
                return Listing(provider, info)
    return None


def _without_releases(name: str) -> Iterator[str]:
    yield name
    while (shorter := _RELEASE.sub("", name)) != name:
        yield (name := shorter)


def _declares(clause: types.MatchLogic, name: str) -> bool:
    """The table also matches by prefix and substring; only a clause's whole text counts here."""
    if isinstance(clause, types.ClauseOr):
        return any(_declares(each, name) for each in clause.or_)
    if isinstance(clause, types.ClauseAnd):
        return any(_declares(each, name) for each in clause.and_)
    if isinstance(clause, types.ClauseRegex):
        return re.fullmatch(clause.regex, name) is not None
    (text,) = vars(clause).values()
    return bool(text.lower().strip("-@/") == name)
