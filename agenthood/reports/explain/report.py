"""Find what `agenthood explain` is asked about: a run, a host's session, or a period of either."""

from dataclasses import replace
from sqlite3 import Connection
from typing import Literal

from agenthood.config import Config
from agenthood.errors import AgenthoodError
from agenthood.hosts.logs.scan import Progress, no_progress, survey
from agenthood.hosts.registry import WITH_TOOLS
from agenthood.reports import explain_logs, explain_runs
from agenthood.reports.periods import moment
from agenthood.reports.report import Report
from agenthood.reports.stores.logs import Logs, open_logs
from agenthood.store.figures import MODEL_KEYS
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs as stored
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query
from agenthood.store.log_index import query as usage_query

Source = Literal["runs", "logs"] | None
_CANDIDATES = 5


def of_period(
    config: Config, query: Query, source: Source = None, progress: Progress = no_progress
) -> Report:
    """Metered runs if the query has any, and else hosts' logs. They can overlap, so are never added up."""
    fits_logs = source != "runs" and set(query.where) <= set(usage_query.KEYS)
    if source != "logs":
        with open_ledger(config.home, config.metrics_export.labels) as db:
            fits_runs = {key.removeprefix("label.") for key in query.where} <= {
                *MODEL_KEYS,
                *ask.label_names(db),
            }
            if not fits_logs or (fits_runs and ask.total(db, "model", query).calls):
                ask.check_keys(db, "--where", query.where, MODEL_KEYS)
                (report,) = explain_runs.of_periods(db, config, [query])
                if fits_logs and survey(WITH_TOOLS, since=query.since).files:
                    report.notes.append("coding agents' sessions are not in this; --logs explains those")
                return _or_nothing(report, config)
    with open_logs(config, query, progress) as logs:
        return _or_nothing(explain_logs.of_periods(logs, [query])[0], config)


def of_one(
    config: Config, start: str, query: Query, source: Source = None, progress: Progress = no_progress
) -> Report:
    """The run or session whose id starts so. A whole id wins over longer ones."""
    with open_ledger(config.home, config.metrics_export.labels) as db:
        runs = [] if source == "logs" else stored.starting_with(db, start, _CANDIDATES + 1)
        if runs and runs[0].id == start:
            return _of_run(db, config, runs[0], query)
        if source == "runs":
            sessions = {}
        else:
            with open_logs(config, Query(zone=query.zone), progress) as logs:
                sessions = _sessions(logs, start)
                if len(sessions) == 1 and (not runs or start in next(iter(sessions))):
                    return explain_logs.of_session(logs.asking(query), *next(iter(sessions)))
                if not (runs or sessions):
                    latest = stored.find(db, Query(), limit=_CANDIDATES), _sessions(logs, "")
                    raise _no_single(f"no run or session has the id {start!r}", "the latest", *latest, query)
        if len(runs) == 1 and not sessions:
            return _of_run(db, config, runs[0], query)
        if not (runs or sessions):
            raise _no_single(
                f"no run has the id {start!r}",
                "the latest",
                stored.find(db, Query(), limit=_CANDIDATES),
                {},
                query,
            )
        raise _no_single(f"several ids start with {start!r}", "among them", runs, sessions, query)


def _of_run(db: Connection, config: Config, run: stored.StoredRun, query: Query) -> Report:
    if query != Query(zone=query.zone):
        raise AgenthoodError("a run is explained whole; leave out --since, --until and --where, or its id")
    return explain_runs.of_run(db, config, run, query)


def _sessions(logs: Logs, start: str) -> dict[tuple[str, str], int]:
    """The platform and id of each session whose id starts so, with its latest time."""
    found: dict[tuple[str, str], int] = {}
    for part in logs.asking(replace(logs.query, where={"session": (start,)})).subtotals():
        key = part.origin.platform, part.origin.session
        found[key] = max(found.get(key, 0), part.last)
    return {key: ts for key, ts in found.items() if key[1] == start} or found


def _no_single(
    problem: str, which: str, runs: list[stored.StoredRun], sessions: dict[tuple[str, str], int], query: Query
) -> AgenthoodError:
    found = [(run.ts, run.id, f"run of {run.member}") for run in runs]
    found += [(ts, session, f"session of {platform}") for (platform, session), ts in sessions.items()]
    lines = [
        f"  {name}  {moment(ts, query.zone)[:16].replace('T', ' ')}  {what}"
        for ts, name, what in sorted(found, reverse=True)[:_CANDIDATES]
    ]
    lists = "`agenthood runs` and `agenthood usage report --by session` list the ids"
    return AgenthoodError("\n".join([f"{problem}; {which}:" if lines else problem, *lines, lists]))


def _or_nothing(report: Report, config: Config) -> Report:
    if not report.totals["model_calls"]:
        report.notes.append(
            f"there are no such model requests in {config.home} or in coding agents' logs; "
            "try a longer --since, no --where, or `agenthood run NAME -- COMMAND`"
        )
    return report
