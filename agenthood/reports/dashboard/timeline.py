"""The page's time ranges, and figures laid out along them. All times are local."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from agenthood.reports.report import Row

HOUR_MS = 3_600_000
MAX_BARS, MAX_SERIES = 120, 7
_DAYS = (7, 30, 90)


class Range(NamedTuple):
    label: str
    since: int
    step: str
    starts: list[int]  # of each bar, in epoch milliseconds


class Point(NamedTuple):
    ts: int
    name: str
    cost: float
    tokens: int
    unpriced: int  # calls
    estimated: int


def ranges(first: int, now: int) -> list[Range]:
    """Shortest first. Each begins with a whole bar, so that a chart adds up to the figures beside it."""
    local = datetime.fromtimestamp(now / 1000)
    hour = _ms(local.replace(minute=0, second=0, microsecond=0))
    today = local.replace(hour=0, minute=0, second=0, microsecond=0)
    hours = [hour - back * HOUR_MS for back in range(23, -1, -1)]
    found = [Range("24 hours", hours[0], "hour", hours)]
    for days in _DAYS:
        starts = _every(1, days, today)
        found.append(Range(f"{days} days", starts[0], "day", starts))
    days = max((today.date() - datetime.fromtimestamp(first / 1000).date()).days + 1, _DAYS[0])
    step = 1 if days <= MAX_BARS else 7 * -(-days // (7 * MAX_BARS))
    name = {1: "day", 7: "week"}.get(step, f"{step // 7} weeks")
    return [*found, Range("All", 0, name, _every(step, -(-days // step), today))]


def stack(points: Iterable[Point], span: Range) -> Row:
    """A series for each of the heaviest names, and one with no name for the rest."""
    kept = [point for point in points if point.ts >= span.since]
    weights: Counter[str] = Counter()
    for point in kept:
        weights[point.name] += point.tokens
    heaviest = [name for name, _ in weights.most_common(MAX_SERIES)]
    bars = len(span.starts)
    series: defaultdict[str | None, Row] = defaultdict(lambda: {key: [0] * bars for key in Point._fields[2:]})
    for ts, name, cost, tokens, unpriced, estimated in kept:
        figures, at = series[name if name in heaviest else None], max(bisect_right(span.starts, ts) - 1, 0)
        figures["cost"][at] += cost
        figures["tokens"][at] += tokens
        figures["unpriced"][at] += unpriced
        figures["estimated"][at] += estimated
    return {
        "step": span.step,
        "starts": [f"{datetime.fromtimestamp(start / 1000):%Y-%m-%d %H:%M}" for start in span.starts],
        "series": [{"name": name, **series[name]} for name in (*heaviest, None) if name in series],
    }


def _every(days: int, count: int, today: datetime) -> list[int]:
    """Midnights, for bars of which the last ends with today."""
    return [_ms(today - timedelta(back * days - 1)) for back in range(count, 0, -1)]


def _ms(moment: datetime) -> int:
    return int(moment.timestamp()) * 1000
