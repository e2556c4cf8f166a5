"""`explain` for hosts' logs: replay their conversations, paying for each request once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from agenthood.analysis.profile import Profile, Replay
from agenthood.analysis.request import Request
from agenthood.hosts.registry import WITH_TOOLS
from agenthood.model import Usage
from agenthood.reports import explain_rows, usage
from agenthood.reports.explain_rows import Thread
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, counted, listed
from agenthood.reports.usage_logs import Logs
from agenthood.sources.logs import pricing
from agenthood.sources.logs.conversations import assemble
from agenthood.sources.logs.scan import no_collections
from agenthood.store import usage_events, usage_query
from agenthood.store.database import transaction
from agenthood.store.figures import Sums
from agenthood.store.query import Query
from agenthood.store.usage_query import Origin, Subtotal


class Paid(NamedTuple):
    """A conversation, in which the requests that one session pays for are billed."""

    origin: Origin
    requests: list[Request]

    def replay(self) -> Replay:
        """What its causes cost."""
        return Replay(self.requests, False, self.origin.platform)


def of_periods(logs: Logs, queries: Sequence[Query]) -> list[Report]:
    """A report for each query. They must differ in their periods only, so that one replay serves them all."""
    since, until = min(each.since for each in queries), max(each.until for each in queries)
    widest = logs.asking(replace(logs.query, since=since, until=until))
    widest.read_conversations()
    profiles = [Profile() for _ in queries]
    with transaction(logs.db, write=False), no_collections():
        for paid in conversations(widest):
            replays: dict[tuple[bool, ...], Replay] = {}
            for query, profile in zip(queries, profiles, strict=True):
                billed = tuple(
                    [each.billed and query.since <= each.ts < query.until for each in paid.requests]
                )
                if any(billed):
                    profile.add(
                        replays.get(billed) or replays.setdefault(billed, _billing(paid, billed).replay())
                    )
        return [
            _report(logs.asking(replace(logs.query, since=query.since, until=query.until)), profile)[0]
            for query, profile in zip(queries, profiles, strict=True)
        ]


def of_session(logs: Logs, platform: str, session: str) -> Report:
    """One session, with its subagents."""
    where = {**logs.query.where, "platform": (platform,), "session": (session,)}
    logs = logs.asking(replace(logs.query, where=where))
    logs.origins = {number: each for number, each in logs.origins.items() if each.session == session}
    logs.read_conversations()
    profile, threads = Profile(), []
    with transaction(logs.db, write=False):
        for paid in conversations(logs):
            threads.append(Thread(_subagent(paid.origin), paid.replay()))
            profile.add(threads[-1].replay)
        report, parts = _report(logs, profile)
    report.extra |= explain_rows.detail(threads, logs.query.zone)
    report.extra["subject"] = {"kind": "session", "id": session, "name": platform}
    if parts:
        first = min(parts, key=lambda part: (bool(part.origin.subagent), part.first))
        report.extra["subject"] |= {
            "project": first.origin.project,
            "start": moment(first.first, logs.query.zone),
        }
    return report


def conversations(logs: Logs) -> Iterator[Paid]:
    """The conversations of the selected requests. Of two copies the longer pays, being more complete."""
    db, origins, prices = logs.db, logs.origins, logs.prices
    if pricing.is_current(logs.index):
        prices.schedules = pricing.schedules(logs.index)
    unpaid = logs.distinct("key")
    for file, thread in usage_events.threads(db, unpaid):
        logged = assemble(usage_events.of_thread(db, file, thread))
        stored = usage_query.requests_by_key(db, logged)
        requests, payers = [], dict[str, tuple[Origin, set[int]]]()
        for key, each in logged.items():
            if (row := stored.get(key)) is None:
                requests.append(Request(0, "", Usage(), None, None, each.parts, billed=False))
                continue
            request = Request(row.ts, row.model, row.usage, None, None, each.parts, not row.partial)
            request.reason, request.unsent, request.billed = each.reason, each.unsent, key in unpaid
            if request.billed:
                unpaid.remove(key)
                origin = origins[row.origin]
                own = logs.own_rates(origin)
                request.rates = own or prices.rates(origin.provider, origin.model, row.usage, row.ts)
                request.cost = own.cost(row.usage) if own else row.cost
                payers.setdefault(origin.session, (origin, set()))[1].add(len(requests))
            requests.append(request)
        for origin, places in payers.values():
            paid = Paid(origin, requests)
            yield paid if len(payers) == 1 else _billing(paid, [at in places for at in range(len(requests))])


def _billing(paid: Paid, billed: Sequence[bool]) -> Paid:
    pairs = zip(paid.requests, billed, strict=True)
    return Paid(
        paid.origin,
        [each if each.billed == flag else structs.replace(each, billed=flag) for each, flag in pairs],
    )


def _report(logs: Logs, profile: Profile) -> tuple[Report, list[Subtotal]]:
    parts = logs.subtotals()
    bill, subagents = Sums.of(part.sums for part in parts), Counter[str]()
    for part in parts:
        if part.origin.subagent:
            subagents[_subagent(part.origin)] += part.sums.cost
    report = explain_rows.report(profile.causes, bill, profile.waste, subagents)
    sessions = {(part.origin.platform, part.origin.session) for part in parts}
    platforms = sorted({platform for platform, _ in sessions})
    report.extra["subject"] = {"kind": "sessions", "sessions": len(sessions), "platforms": platforms}
    report.notes = usage.notes(logs, parts)
    if missing := bill.calls - profile.requests:
        others = [each for each in platforms if each not in WITH_TOOLS]
        why = f"; no conversations are read from {listed(others)}" if others else ""
        report.notes.append(
            f"unlogged has all of {counted(missing, 'request')} whose messages are not in the logs{why}"
        )
    return report, parts


def _subagent(origin: Origin) -> str:
    return origin.subagent and (origin.subagent_type or origin.subagent)
