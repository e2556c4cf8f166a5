"""Whole conversations' tokens and cost, from the hosts' own logs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from agenthood.model import NANO, Confidence, Usage
from agenthood.reports.periods import hour_of
from agenthood.reports.report import Report, Row, counted
from agenthood.reports.usage_logs import Logs, Selection, open_logs
from agenthood.store.usage_index import SLOT_MS, Label
from agenthood_exporters.schema import BUCKETS

__all__ = ["FIELDS", "Selection", "Sum", "group", "leaderboard", "open_logs", "report", "sums", "turns"]

UNKNOWN, MAIN = "(unknown)", "(main)"
FIELDS = (
    *("timestamp", "platform", "project", "session", "subagent", "provider", "model", "calls"),
    *(f"{bucket}_tokens" for bucket in (*BUCKETS, "total")),
    *("cost_usd", "unpriced_calls", "partial_calls", "confidence"),
)
_IN_TIME = {"hour": 16, "day": 10, "month": 7}  # how much of `hour_of` names each
_WITHIN = {"session": ("platform",), "subagent": ("platform", "session")}  # names that recur elsewhere


class Sum(NamedTuple):
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    calls: int = 0
    partial: int = 0
    unpriced: int = 0
    cost: int = 0

    @classmethod
    def of(cls, parts: Iterable["Sum"]) -> "Sum":
        return cls(*map(sum, zip(*parts, strict=True)))

    def figures(self) -> Row:
        return {
            "calls": self.calls,
            **{f"{bucket}_tokens": tokens for bucket, tokens in zip(BUCKETS, self, strict=False)},
            "total_tokens": sum(self[:4]),
            "cost_usd": self.cost / NANO if self.calls > self.unpriced else None,
            "unpriced_calls": self.unpriced,
            "cost_complete": not self.unpriced,
            "partial_calls": self.partial,
            "confidence": Confidence.NATIVE if self.calls else None,
        }


Part = tuple[Label, int, Sum]  # with its time


def sums(logs: Logs, *, in_time: bool = False) -> list[Part]:
    """The selected turns, added up by label and, if asked, by quarter hour."""
    return list(_parts(logs, logs.index.sums(*logs.selection[:2], by_slot=in_time)))


def turns(logs: Logs) -> Iterator[Row]:
    """Each turn, oldest first."""
    unpriced = {}
    for label, ts, turn in _parts(logs, logs.index.turns(*logs.selection[:2])):
        names = {key: name or None for key, name in zip(FIELDS[1:7], label, strict=False)}
        when = datetime.fromtimestamp(ts / 1000, UTC).astimezone(logs.selection.zone)
        yield {"timestamp": when.isoformat(timespec="milliseconds"), **names, **turn.figures()}
        if turn.unpriced:
            unpriced[label.model] = (label, ts, turn)
    logs.notes += _unpriced(logs, unpriced.values())


def group(logs: Logs, *by: str) -> list[Row]:
    """Rows with the keys in `by`, which are "hour", "day", "month" or a label's fields."""
    parts = sums(logs, in_time=any(key in _IN_TIME for key in by))
    return [{**names, **_describe(members)} for names, members in _grouped(logs, parts, by)]


def report(logs: Logs, by: str) -> Report:
    """Days and months come in order; anything else, the heaviest first."""
    parts = sums(logs, in_time=by in _IN_TIME)
    mains = [part for part in parts if by == "subagent" and not part[0].subagent]
    others = [part for part in parts if part[0].subagent] if mains else parts
    rows = [
        {"name": names.pop(by), **_describe(members), **names}
        for names, members in _grouped(logs, others, (by, *_WITHIN.get(by, ())))
    ]
    if mains:
        rows.append({"name": MAIN, **_describe(mains), "platform": None, "session": None})
    if by not in _IN_TIME:
        rows.sort(key=lambda row: -row["total_tokens"])
    return Report(rows, _describe(parts), notes=notes(logs, parts))


def leaderboard(logs: Logs, by: str = "platform", limit: int | None = None) -> Report:
    """The totals are of every row, shown or not."""
    board = report(logs, by)
    for rank, row in enumerate(board.rows, 1):
        row.update(rank=rank, share=row["total_tokens"] / board.totals["total_tokens"])
    if limit is not None and len(board.rows) > limit:
        board.notes.append(f"showing {limit} of {len(board.rows):,} rows; --limit shows more")
        del board.rows[limit:]
    return board


def notes(logs: Logs, parts: list[Part]) -> list[str]:
    found = [*logs.notes, *_unpriced(logs, parts)]
    if partial := sum(part.partial for _, _, part in parts):
        found.append(
            f"output is a lower bound: the host never wrote the final count of {counted(partial, 'request')}"
        )
    if not parts and logs.index.labels():
        found.append("no usage matches these options")
    return found


def _unpriced(logs: Logs, parts: Iterable[Part]) -> list[str]:
    models = sorted({label.model or UNKNOWN for label, _, part in parts if part.unpriced})
    named = ", ".join(models[:10]) + (", ..." if len(models) > 10 else "")
    note = f'cost is incomplete: no price is known for {named}; add it under "prices" in {logs.config.file}'
    return [note] if models else []


def _parts(logs: Logs, rows: Iterable[tuple[int, ...]]) -> Iterator[Part]:
    labels, own = logs.labels, logs.own_rates
    for label, ts, fresh, read, write, output, hour, calls, partial, unpriced, cost in rows:
        if label in own:  # the user's prices have no tiers, so a sum can be priced
            unpriced, cost = 0, own[label].cost(Usage(fresh, read, write, output, hour))
        if label in labels:
            yield labels[label], ts, Sum(fresh, read, write, output, calls, partial, unpriced, cost or 0)


def _grouped(logs: Logs, parts: list[Part], by: tuple[str, ...]) -> list[tuple[Row, list[Part]]]:
    hour = cache(lambda slot: hour_of(slot * SLOT_MS, logs.selection.zone))

    def naming(key: str) -> Callable[[Part], str]:
        if key in _IN_TIME:
            return lambda part: hour(part[1] // SLOT_MS)[: _IN_TIME[key]]
        return lambda part: getattr(part[0], key) or UNKNOWN

    groups: defaultdict[tuple[str, ...], list[Part]] = defaultdict(list)
    for part, names in zip(parts, zip(*(map(naming(key), parts) for key in by), strict=True), strict=True):
        groups[names].append(part)
    return [(dict(zip(by, names, strict=True)), groups[names]) for names in sorted(groups)]


def _describe(parts: list[Part]) -> Row:
    labels = {label for label, _, _ in parts}
    return {
        **Sum.of(part for _, _, part in parts).figures(),
        "sessions": len({(label.platform, label.session) for label in labels}),
        "subagents": len({(label.session, label.subagent) for label in labels if label.subagent}),
        "platforms": sorted({label.platform for label in labels}),
        "projects": sorted({label.project for label in labels if label.project}),
        "models": sorted({label.model for label in labels if label.model}),
    }
