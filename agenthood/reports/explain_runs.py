"""`explain` for metered runs: causes from their `share` steps, and savings by replaying `context` steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from sqlite3 import Connection
from typing import cast

from msgspec import structs

from agenthood.config import Config
from agenthood.conversation.profile import Figures, Replay
from agenthood.conversation.prompt import Source
from agenthood.conversation.request import Request
from agenthood.conversation.savings import Waste
from agenthood.conversation.shares import request_of
from agenthood.measure.prices.book import PriceBook
from agenthood.records import Step
from agenthood.reports import caveats
from agenthood.reports.explain import rows as explain_rows
from agenthood.reports.explain.rows import Thread
from agenthood.reports.report import Report, counted
from agenthood.reports.runs import row_of
from agenthood.store.figures import Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs as stored
from agenthood.store.ledger.query import Query
from agenthood.store.ledger.sums import Names

MAX_REPLAYED = 50_000  # requests, the latest of a period
_LOOK_BACK_MS = 3_600_000  # for the start of a conversation that goes on into a period or a run

Exchange = tuple[Step, Request]  # a model step, and what the analysis takes of it


def of_periods(db: Connection, config: Config, queries: Sequence[Query]) -> list[Report]:
    """A report for each query. They must differ in their periods only, so that one replay serves them all."""
    widest = replace(queries[0], since=min(q.since for q in queries), until=max(q.until for q in queries))
    first, where = _replay_from(db, widest), dict(widest.where)
    # A conversation may switch models, so those filters say what is billed, not what is replayed.
    wanted = [(key, where.pop(key)) for key in ("model", "provider") if key in where]
    replayed, wastes = Query(max(first - _LOOK_BACK_MS, 0), widest.until, where), [Waste() for _ in queries]
    for talk in _conversations(db, config, replayed, replayed):
        times = [
            step.ts if all(getattr(step, key) in values for key, values in wanted) else -1 for step, _ in talk
        ]
        replays: dict[tuple[bool, ...], Replay] = {}
        for query, waste in zip(queries, wastes, strict=True):
            billed = tuple([max(query.since, first) <= ts < query.until for ts in times])
            if any(billed):
                waste.add((replays.get(billed) or replays.setdefault(billed, _replay(talk, billed))).waste)
    reports = []
    for query, waste in zip(queries, wastes, strict=True):
        bill, unseen = ask.total(db, "model", query), ask.total(db, "unseen", query).calls
        report = explain_rows.report(_causes(db, query), bill, waste, {}, unseen)
        report.extra["subject"] = {"kind": "runs", "runs": ask.total(db, "run", query).calls}
        report.notes = caveats.incomplete(db, config, query) + _unlogged(report)
        if query.since < first:
            report.notes.append(f"savings are those of the latest {MAX_REPLAYED:,} requests only")
        reports.append(report)
    return reports


def of_run(db: Connection, config: Config, run: stored.StoredRun, query: Query) -> Report:
    """One run, with its nested runs."""
    period = Query(max(run.ts - 60_000, 1), max(run.last_ts, run.ts) + 1, zone=query.zone)
    calls = list(stored.steps_inside(db, run, ["model"]))
    ids = {run.id, *(step.run for step in calls)}
    inside = replace(period, where={"run": tuple(ids)})
    subagents = Counter[str]()
    for step in calls:
        subagents[step.member] += 0 if step.run == run.id else step.cost or 0

    earlier = replace(period, since=max(run.ts - _LOOK_BACK_MS, 0))
    named = {step.conversation for step in ask.steps(db, ["context"], inside)}
    contexts = replace(earlier, where={"conversation": tuple(named)})
    runs = tuple({step.run for step in ask.steps(db, ["context"], contexts)})
    threads, waste = [], Waste()
    for talk in _conversations(db, config, contexts, replace(earlier, where={"run": runs})):
        billed = [step.run in ids for step, _ in talk]
        own = any(step.run == run.id for step, _ in talk)
        threads.append(Thread("" if own else talk[-1][0].member, _replay(talk, billed)))
        waste.add(threads[-1].replay.waste)
    report = explain_rows.report(
        _causes(db, inside), ask.total(db, "model", inside), waste, subagents, run.unseen
    )
    report.extra |= {
        "subject": {"kind": "run", **row_of(run, query)},
        **explain_rows.detail(threads, query.zone),
    }
    report.notes = caveats.incomplete(db, config, inside) + _unlogged(report)
    if lost := run.model_calls - report.totals["model_calls"]:
        report.notes.append(f"{counted(lost, 'request')} of this run were pruned, and are left out")
    return report


def shares(db: Connection, query: Query, *by: str) -> list[tuple[Names, Source, Sums]]:
    """The recorded shares of a query's requests, by some keys and by their source."""
    found = ask.sums(db, "share", query, *by, "cause", "tool", "server")
    return [(names[:-3], cast(Source, names[-3:]), sums) for names, sums in found.items()]


def _causes(db: Connection, query: Query) -> dict[Source, Figures]:
    return {
        source: Figures(sums.cost, sums.carried_tokens, sums.output_tokens)
        for _, source, sums in shares(db, query)
    }


def _conversations(
    db: Connection, config: Config, contexts: Query, models: Query
) -> Iterable[list[Exchange]]:
    """Pair `context` steps with their model steps. Only the first know their conversation."""
    parts = {(step.run, step.id): step for step in ask.steps(db, ["context"], contexts)}
    prices, talks = PriceBook(config.prices, config.model_aliases), defaultdict[str, list[Exchange]](list)
    for step in ask.steps(db, ["model"], models) if parts else ():
        if context := parts.pop((step.run, step.id), None):
            rates = prices.rates(step.provider, step.model, step.usage, step.ts)
            talks[context.conversation].append((step, request_of(step, context.parts, rates)))
    return talks.values()


def _replay(talk: list[Exchange], billed: Sequence[bool]) -> Replay:
    requests = (structs.replace(each, billed=flag) for (_, each), flag in zip(talk, billed, strict=True))
    return Replay(requests, True, talk[-1][0].member)


def _replay_from(db: Connection, query: Query) -> int:
    """The time from which a period has no more than `MAX_REPLAYED` requests, to the minute."""
    if ask.total(db, "model", query.in_detail()).calls <= MAX_REPLAYED:
        return query.since
    early, late = ask.time_span(db) or (0, 0)
    while late - early > 60_000:
        middle = (early + late) // 2
        too_many = ask.total(db, "model", replace(query, since=middle)).calls > MAX_REPLAYED
        early, late = (middle, late) if too_many else (early, middle)
    return early


def _unlogged(report: Report) -> list[str]:
    if sum(row["share"] or 0 for row in report.rows if row["name"] == row["kind"] == "unlogged") < 0.25:
        return []
    return [
        "unlogged is what requests cost whose messages were not seen, as with record_usage; "
        "`agenthood run` or agenthood.instrument() explains those too"
    ]
