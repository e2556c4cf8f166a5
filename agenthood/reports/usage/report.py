"""Whole conversations' tokens and cost, from the hosts' own logs."""

from collections.abc import Iterable, Iterator

from agenthood.errors import AgenthoodError
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, Row, by_cost, counted, no_price_note, spend
from agenthood.reports.stores.logs import Logs
from agenthood.store.calendar import UNITS
from agenthood.store.figures import Sums
from agenthood.store.log_index import query as usage_query
from agenthood.store.log_index.query import KEYS, Subtotal
from agenthood_exporters.schema import BUCKETS

UNKNOWN, MAIN, STANDARD = "(unknown)", "(main)", "standard"
FIELDS = (
    *("timestamp", "platform", "project", "session", "subagent", "provider", "model", "calls"),
    *(f"{bucket}_tokens" for bucket in (*BUCKETS, "total")),
    *("cost_usd", "unpriced_calls", "partial_calls", "confidence", "branch", "subagent_type", "tier"),
)
# Names that recur elsewhere, each with the keys that tell its bearers apart.
_WITHIN = {"session": ("platform",), "subagent": ("platform", "session"), "branch": ("project",)}
_LISTED = {
    "platform": "platforms",
    "project": "projects",
    "model": "models",
    "branch": "branches",
    "subagent_type": "subagent_types",
}


def figures(sums: Sums) -> Row:
    """The figures of some requests, under the keys that every usage report gives them."""
    row = {"calls": sums.calls, **spend(sums), "partial_calls": sums.partial}
    del row["unseen_calls"]
    return row


def requests(logs: Logs) -> Iterator[Row]:
    """Each request, oldest first."""
    unpriced = {}
    for each in logs.requests():
        names = {key: each.origin.name(key) or None for key in KEYS}
        yield {"timestamp": moment(each.first, logs.query.zone), **names, **figures(each.sums)}
        if each.sums.unpriced:
            unpriced[each.origin.model] = each
    logs.notes += _unpriced(logs, unpriced.values())


def report(logs: Logs, by: str, then: str | None = None) -> Report:
    """A row for each value of `by`, with a `breakdown` by `then`.

    Units of time come in order; anything else, the dearest first.
    """
    for key in filter(None, (by, then)):
        if key not in (*KEYS, *UNITS):
            raise AgenthoodError(f"--by is {key!r}; use {', '.join((*KEYS, *UNITS))}, or tool by itself")
    subtotals = logs.subtotals(by, then)
    return Report(_rows(logs, subtotals, by, then), describe(logs, subtotals), notes=notes(logs, subtotals))


def leaderboard(
    logs: Logs, by: str = "platform", sort: str | None = None, limit: int | None = None
) -> Report:
    """Rows with their rank and their shares of the tokens and the cost. Totals are those of every row."""
    board = report(logs, by)
    board.rows, totals = by_cost(board.rows), board.totals
    for rank, row in enumerate(board.ranked(sort, limit).rows, 1):
        cost_share = row["cost_usd"] / totals["cost_usd"] if row["cost_usd"] else row["cost_usd"]
        row.update(rank=rank, share=row["total_tokens"] / totals["total_tokens"], cost_share=cost_share)
    return board


def describe(logs: Logs, subtotals: list[Subtotal]) -> Row:
    """The figures of some requests, with when they were made and by what."""
    origins = {each.origin for each in subtotals}
    first = min((each.first for each in subtotals), default=0)
    last = max((each.last for each in subtotals), default=0)
    return {
        **figures(Sums.of(each.sums for each in subtotals)),
        "start": moment(first, logs.query.zone) if subtotals else None,
        "duration_ms": last - first,
        "sessions": len({(each.platform, each.session) for each in origins}),
        "subagents": len({(each.session, each.subagent) for each in origins if each.subagent}),
        **{
            plural: sorted({getattr(each, key) for each in origins} - {""}) for key, plural in _LISTED.items()
        },
    }


def notes(logs: Logs, subtotals: list[Subtotal]) -> list[str]:
    """What a reader must know before trusting the sum of some requests."""
    found = [*logs.notes, *_unpriced(logs, subtotals)]
    if partial := sum(each.sums.partial for each in subtotals):
        found.append(
            f"tokens are a lower bound: the host never wrote the final count of {counted(partial, 'request')}"
        )
    sessions = {(each.origin.platform, each.origin.session) for each in subtotals}
    short = {session: tokens for session, tokens in logs.shortfalls().items() if session in sessions}
    for platform in sorted({platform for platform, _ in short}):
        own = {session: tokens for (host, session), tokens in short.items() if host == platform}
        found.append(
            f"{platform}: cost is a lower bound, since the host's total differs from its logged requests: "
            f"it has {sum(own.values()):,} tokens more in {counted(len(own), 'session')}, "
            f"the most in {max(own, key=own.__getitem__)}"
        )
    if not subtotals and not usage_query.is_empty(logs.db):
        found.append("no usage matches these options")
    return found


def _rows(logs: Logs, subtotals: list[Subtotal], by: str, then: str | None = None) -> list[Row]:
    within = _WITHIN.get(by, ())
    groups: dict[tuple[str | None, ...], list[Subtotal]] = {}
    for (value, *bearer), members in logs.grouped(subtotals, (by, *within)).items():
        if by in ("subagent", "subagent_type") and not value:  # all main threads share one row
            for each in members:
                shared = UNKNOWN if each.origin.subagent else MAIN, *[None] * len(within)
                groups.setdefault(shared, []).append(each)
        else:
            blank = STANDARD if by == "tier" else UNKNOWN
            groups[value or blank, *(each or UNKNOWN for each in bearer)] = members
    rows = []
    for (name, *others), members in groups.items():
        rows.append({"name": name, **describe(logs, members), **dict(zip(within, others, strict=True))})
        if then:
            rows[-1]["breakdown"] = _rows(logs, members, then)
    return rows if by in UNITS else by_cost(rows)


def _unpriced(logs: Logs, subtotals: Iterable[Subtotal]) -> list[str]:
    models = sorted({each.origin.model or UNKNOWN for each in subtotals if each.sums.unpriced})
    return [no_price_note(models, logs.config.file)] if models else []
