"""Find a model in genai-prices' bundled table: by exact name, declared alias or date suffix only."""

import re
from calendar import timegm
from collections.abc import Iterator
from functools import lru_cache

from genai_prices import types
from genai_prices.data_snapshot import get_snapshot

_ALIASES = {
    "gemini": "google",
    "google-genai": "google",
    "google-vertex": "google",
    "vertex": "google",
    "vertex_ai": "google",
    "bedrock": "aws",
    "amazon-bedrock": "aws",
    "azure-openai": "azure",
    "openai-codex": "openai",
    "xai": "x-ai",
    "mistralai": "mistral",
}
# Only their makers serve these, so a gateway that names one is passing the call on.
_CLOSED_MODEL = re.compile(r"(.*/)?(claude|gemini|gpt-(?!oss)|o\d|text-embedding)")
_RELEASE = re.compile(
    r"[-@](20\d{6}|20\d\d-\d\d-\d\d|[01]\d-?[0-3]\d|[01]\d-20\d\d|00\d|latest|preview|v\d(:\d)?)$|:\d$"
)


def provider_id(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


@lru_cache(maxsize=256)
def provider_of_url(url: str) -> str | None:
    return next((each.id for each in get_snapshot().providers if re.match(each.api_pattern, url)), None)


@lru_cache(maxsize=1024)
def maker_of(model: str) -> str | None:
    """The provider that a model's name points to."""
    prefix, _, name = model.lower().removeprefix("models/").rpartition("/")
    for each in get_snapshot().providers:
        if provider_id(prefix) == each.id if prefix else each.model_match and each.model_match.is_match(name):
            return each.id
    return None


@lru_cache(maxsize=1024)
def find(provider: str, model: str) -> types.ModelInfo | None:
    """A provider that is empty, or a gateway's host name, leaves the choice to the model's name."""
    provider, model = provider_id(provider), model.lower().removeprefix("models/")
    is_host = provider == "localhost" or "." in provider or ":" in provider
    if not provider or (is_host and _CLOSED_MODEL.match(model)):
        provider = maker_of(model) or ""
    providers = get_snapshot().providers
    seller = next((each for each in providers if each.id == provider), None)
    if seller is None:
        return None
    prefix, _, bare = model.partition("/")
    for name in (model, bare) if provider_id(prefix) == provider else (model,):
        spellings = list(_without_releases(name))
        for spelling in spellings:
            info = seller.find_model(spelling, all_providers=providers)
            if info and any(each == info.id.lower() or _declares(info.match, each) for each in spellings):
                return info
    return None


def price_starts(provider: str, model: str) -> list[int]:
    """When a model's prices began, in epoch milliseconds and the latest first, if only dates matter."""
    info, starts = find(provider, model), {0}
    dated = info.prices if info and isinstance(info.prices, list) else []
    for price in (*dated, *((info.price_variants or ()) if info else ())):
        if isinstance(price.constraint, types.StartDateConstraint):
            starts.add(timegm(price.constraint.start_date.timetuple()) * 1000)
        elif price.constraint is not None:
            return []
    return sorted(starts, reverse=True)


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
