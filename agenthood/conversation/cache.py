"""Follow the provider's prompt cache through a conversation, to find what it lost and what it never had."""

from typing import NamedTuple

from agenthood.conversation.prompt import price
from agenthood.conversation.request import ModelRequest, Prices

MIN_CACHED_TOKENS = 1024  # providers cache no shorter prefix
MIN_LOST_TOKENS, MIN_LOST_PART = 2048, 0.05  # caches work in blocks, so a little is always lost
SHORT_LIFE_MS, LONG_LIFE_MS = 5 * 60_000, 60 * 60_000

EXPIRED, UNKNOWN = "expired", "unknown"
MODEL_CHANGED, TOOLS_CHANGED = "model_changed", "tools_changed"
SYSTEM_CHANGED, MESSAGES_CHANGED = "system_changed", "messages_changed"
REASONS = (EXPIRED, MODEL_CHANGED, TOOLS_CHANGED, SYSTEM_CHANGED, MESSAGES_CHANGED, UNKNOWN)


class Loss(NamedTuple):
    """Tokens that were in the cache and were not read from it."""

    reason: str  # one of `REASONS`
    tokens: int
    cost: float  # nano-dollars above the read price


class Cache:
    """What one conversation's latest request left in the cache."""

    def __init__(self) -> None:
        self._last: ModelRequest | None = None
        self._life = SHORT_LIFE_MS
        self._written = False  # the provider bills for writes, so it caches only what it is asked to
        self._read = False

    def follow(
        self, request: ModelRequest, prices: Prices, unchanged: int, change: str, on_request: bool
    ) -> tuple[Loss | None, int]:
        """A request's loss, and how many more of its tokens caching all of each prompt would have read.

        `unchanged` tokens open both it and the last prompt, and `change` is why the rest differs. With
        `on_request`, the model is known to cache only what it is asked to.
        """
        usage, last, self._last = request.usage, self._last, request
        life, read = self._life, usage.cache_read
        self._read |= read > 0
        if usage.cache_write:
            self._written, self._life = True, LONG_LIFE_MS if usage.cache_write_1h else SHORT_LIFE_MS
        if last is None:
            return None, 0
        expired = request.ts - last.ts > life
        if request.model != last.model:
            unchanged, change = 0, MODEL_CHANGED
        if on_request or self._written:
            cached = last.usage.cache_read + last.usage.cache_write
        else:
            cached = last.usage.prompt if self._read or change in (TOOLS_CHANGED, SYSTEM_CHANGED) else 0
        cached = min(cached, usage.prompt)

        loss = None
        if cached - read > MIN_LOST_TOKENS and cached - read > cached * MIN_LOST_PART:
            said = request.reason if request.reason in REASONS else ""
            excess = price(prices.bands, read, cached) - (cached - read) * prices.cache_read
            if excess > 0 or not prices.bands:
                loss = Loss(EXPIRED if expired else said or change or UNKNOWN, cached - read, excess)
        if expired or unchanged < MIN_CACHED_TOKENS or unchanged <= cached or unchanged <= read:
            return loss, 0
        return loss, unchanged - max(cached, read)

    def forget(self) -> None:
        """Start afresh after a compaction, so that the history which it replaced does not count as a miss."""
        self._last = None
