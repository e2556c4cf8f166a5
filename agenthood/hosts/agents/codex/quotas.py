"""What Codex logs of its subscription's quotas."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from agenthood.hosts.logs.records import Count, Record, as_name
from agenthood.store.log_index.query import Quota


class Window(Record):
    """One of a subscription's quotas."""

    used_percent: Annotated[float, Meta(ge=0, le=10**6)] | None = None
    window_minutes: Count = None
    resets_at: Annotated[int, Meta(ge=0, le=10**10)] | str | None = None
    resets_in_seconds: Annotated[int, Meta(ge=0, le=10**9)] | None = None


class Limits(Record):
    """A subscription's quotas, as the last response gave them."""

    limit_id: str | None = None
    primary: Window | None = None
    secondary: Window | None = None

    def quotas(self, ts: int) -> Iterator[Quota]:
        """Those that the subscription has."""
        for window in (self.primary, self.secondary):
            if window and window.window_minutes and window.used_percent is not None:
                resets = window.resets_at * 1000 if isinstance(window.resets_at, int) else None
                if window.resets_in_seconds is not None:
                    resets = ts + window.resets_in_seconds * 1000
                name = as_name(self.limit_id or "codex")
                yield Quota("codex", name, window.window_minutes, ts, window.used_percent / 100, resets)
