"""The page's time ranges. Each is what some `--since` and `--until` mean in a terminal."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from agenthood.records import now_ms
from agenthood.reports import periods
from agenthood.reports.report import Row
from agenthood.store.calendar import FOREVER, SLOT_MS, divide
from agenthood.store.query import Query

DAY_MS = 86_400_000
USUAL, ALL, CHOSEN = "30 days", "All", "Chosen"
# The longest range, in days, that each unit draws. Longer ones are drawn by month.
_UNITS = ((2, "hour"), (120, "day"), (840, "week"))


class Range(NamedTuple):
    """A period with its name, and the times between which it is drawn."""

    label: str
    options: str
    query: Query
    first: int
    last: int

    @property
    def unit(self) -> str:
        """What one bar of its charts stands for."""
        return next((unit for days, unit in _UNITS if self.last - self.first <= days * DAY_MS), "month")

    def bars(self) -> list[str]:
        """The name of each hour, day, week or month in it."""
        slots = self.first // SLOT_MS, self.last // SLOT_MS + 1
        return [name for name, _ in divide(self.unit, *slots, self.query.zone)]

    def heading(self) -> Row:
        """How the page names it."""
        start, end = (periods.moment(ts, self.query.zone)[:16].replace("T", " ") for ts in self[3:])
        return {"label": self.label, "options": self.options, "dates": f"{start} to {end}"}


def ranges(asked: Query, recorded: tuple[int, int] | None) -> list[Range]:
    """The range that was asked for, or else the usual ones. `recorded` is when the data begins and ends."""
    now = now_ms()
    oldest, latest = recorded or (now, now)
    this_month = datetime.fromtimestamp(now / 1000, asked.zone).replace(day=1)
    last_month = f"{this_month - timedelta(1):%Y-%m}"

    def drawn(label: str, options: str, query: Query) -> Range:
        last = max(now, latest) if query.until == FOREVER else query.until - 1
        return Range(label, options, query, min(query.since or oldest, last), last)

    if (asked.since, asked.until) != (0, FOREVER):
        return [drawn(CHOSEN, "", asked)]
    found = []
    for label, since, until in (
        ("24 hours", "24h", None),
        ("7 days", "7d", None),
        (USUAL, "30d", None),
        ("90 days", "90d", None),
        ("This month", f"{this_month:%Y-%m}", None),
        ("Last month", last_month, last_month),
        (ALL, None, None),
    ):
        start, end = periods.period(since, until, asked.zone)
        options = " ".join(f"--{name} {text}" for name, text in (("since", since), ("until", until)) if text)
        found.append(drawn(label, options, replace(asked, since=start, until=end)))
    return found
