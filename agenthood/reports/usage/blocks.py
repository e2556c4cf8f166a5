"""Subscriptions' 5-hour windows: what each one used, how fast, and where the open one is heading."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from agenthood.records import now_ms
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, Row
from agenthood.reports.stores.logs import Logs
from agenthood.reports.usage import report as usage
from agenthood.store.ledger.query import Query
from agenthood.store.log_index.query import Quota, Subtotal

_MINUTE, _HOUR = 60_000, 3_600_000
WINDOW_MS = 5 * _HOUR
_SHORTEST_MS = 5 * _MINUTE  # a rate over less time than this would be one request's, and no pace


class _Window(NamedTuple):
    platform: str
    start: int
    end: int
    subtotals: list[Subtotal]
    quota: float | None  # the most that the host said was used of it


def report(logs: Logs, *, only_open: bool = False) -> Report:
    """Each host's windows that touch the period, whole and oldest first.

    Filters other than the host narrow a window's figures, and never move its start.
    """
    now, query = now_ms(), logs.query
    whole = logs.asking(Query(zone=query.zone))
    filtered = logs.asking(replace(whole.query, where=query.where))
    wanted = set(filtered.origins.values())
    windows = []
    for platform in {origin.platform for origin in wanted}:
        for window in _windows(whole.asking(whole.query.narrowed(platform=platform)), platform):
            kept = [each for each in window.subtotals if each.origin in wanted]
            if kept and window.start < query.until and window.end > max(query.since, now * only_open):
                windows.append(window._replace(subtotals=kept))
    windows.sort(key=lambda window: (window.start, window.platform))
    subtotals = [each for window in windows for each in window.subtotals]
    quotas = _in_force(filtered, now)
    rows = [_row(logs, window, now) for window in windows]
    return Report(rows, usage.describe(logs, subtotals), {"quotas": quotas}, usage.notes(logs, subtotals))


def _windows(logs: Logs, platform: str) -> list[_Window]:
    """A window ends when its host says so. Otherwise it begins on the hour of its first request."""
    quotas = [each for each in logs.quotas() if each.minutes * _MINUTE == WINDOW_MS and each.resets]
    subtotals: Iterable[Subtotal]  # a host's own windows may end in the middle of a quarter hour
    subtotals = (
        logs.requests() if quotas else sorted(logs.subtotals(by_slot=True), key=lambda each: each.first)
    )
    windows: list[_Window] = []
    for each in subtotals:
        if not windows or each.first >= windows[-1].end:
            at = bisect_left(quotas, each.first, key=lambda quota: quota.ts)
            said = quotas[at].resets or 0 if at < len(quotas) else 0
            hourly = each.first // _HOUR * _HOUR + WINDOW_MS
            end = said if 0 < said - each.first <= WINDOW_MS + _MINUTE else hourly
            during = quotas[at : bisect_left(quotas, end, key=lambda quota: quota.ts)]
            used = max((quota.used for quota in during), default=None)
            windows.append(_Window(platform, end - WINDOW_MS, end, [], used))
        windows[-1].subtotals.append(each)
    return windows


def _row(logs: Logs, window: _Window, now: int) -> Row:
    row, is_open = usage.describe(logs, window.subtotals), window.start <= now < window.end
    first = min(each.first for each in window.subtotals)
    hours = max(now - first if is_open else row["duration_ms"], _SHORTEST_MS) / _HOUR
    growth = 1 + (window.end - now) / _HOUR / hours
    cost, tokens, start = row["cost_usd"], row["total_tokens"], moment(window.start, logs.query.zone)
    return {
        "name": start,
        "platform": window.platform,
        **row,
        "start": start,
        "end": moment(window.end, logs.query.zone),
        "active": is_open,
        "remaining_ms": window.end - now if is_open else None,
        "tokens_per_hour": round(tokens / hours),
        "cost_usd_per_hour": None if cost is None else cost / hours,
        "projected_tokens": round(tokens * growth) if is_open else None,
        "projected_cost_usd": cost * growth if is_open and cost is not None else None,
        "quota_used": window.quota,
    }


def _in_force(logs: Logs, now: int) -> list[Row]:
    """The last that each host said of each quota, unless that quota has been reset since."""
    latest: dict[tuple[str, str, int], Quota] = {each[:3]: each for each in logs.quotas()}
    return [
        {
            "name": each.name,
            "platform": each.platform,
            "window_minutes": each.minutes,
            "used": each.used,
            "resets": moment(each.resets, logs.query.zone) if each.resets else None,
            "as_of": moment(each.ts, logs.query.zone),
        }
        for each in sorted(latest.values())
        if now < (each.resets or each.ts + each.minutes * _MINUTE)
    ]
