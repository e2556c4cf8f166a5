"""`explain` for hosts' logs: a period of them, or one session."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from agenthood.conversation.profile import Profile
from agenthood.hosts.registry import WITH_TOOLS
from agenthood.reports.explain import rows as explain_rows
from agenthood.reports.explain.rows import Thread
from agenthood.reports.explain_replay import Paid, conversations, summaries
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, counted, listed
from agenthood.reports.stores.logs import Logs
from agenthood.reports.usage import report as usage
from agenthood.store.database import transaction
from agenthood.store.figures import Sums
from agenthood.store.ledger.query import Query
from agenthood.store.log_index.query import Origin, Subtotal


def of_periods(logs: Logs, queries: Sequence[Query]) -> list[Report]:
    """A report for each query. They must differ in their periods only, so that one replay serves them all."""
    since, until = min(each.since for each in queries), max(each.until for each in queries)
    widest = logs.asking(replace(logs.query, since=since, until=until))
    widest.read_conversations()
    profiles = [Profile() for _ in queries]

    def in_each_period(paid: Paid) -> list[Profile]:
        masks = [
            tuple([each.billed and query.since <= each.ts < query.until for each in paid.requests])
            for query in queries
        ]
        made = {billed: Profile() for billed in masks}
        for billed in filter(any, made):
            made[billed].add(paid.billing(billed).replay())
        return [made[billed] for billed in masks]

    with transaction(logs.db, write=False):
        for found in summaries(widest, in_each_period):
            for profile, each in zip(profiles, found, strict=True):
                profile.add(each)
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
