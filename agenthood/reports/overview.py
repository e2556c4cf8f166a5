"""What the user has spent lately, on their own agents and on coding agents."""

from agenthood.config import Config
from agenthood.hosts.logs.scan import Progress
from agenthood.reports import budgets, caveats, periods
from agenthood.reports.report import Report, Row, spend
from agenthood.reports.status import NO_MEMBER
from agenthood.reports.stores.logs import open_logs
from agenthood.reports.usage import report as usage
from agenthood.store.figures import NOTHING, Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query

PERIODS = {"today": "today", "7 days": "7d", "30 days": "30d", "all time": None}
AGENTS, CODING_AGENTS = "Your agents", "Coding agents"
_SHOWN = 5  # names under each heading


def overview(config: Config, progress: Progress) -> Report:
    """A row for each of the two bills, followed by its dearest names. A row has the spend of each period."""
    queries = [Query(*periods.period(since, None, None)) for since in PERIODS.values()]
    with open_ledger(config.home, config.metrics_export.labels) as db:
        own = [ask.sums(db, "model", query, "member") for query in queries]
        unseen = [ask.total(db, "unseen", query).calls for query in queries]
        recorded = bool(ask.time_span(db) or ask.total(db, "run", Query()).calls)
        notes = [*caveats.of_ledger(db, config, Query()), *budgets.warnings(budgets.rows(db, config))]
    with open_logs(config, Query(), progress) as logs:
        coding = [logs.asking(query).sums("platform") for query in queries]
        notes += usage.notes(logs, logs.subtotals()) if coding[-1] else []
    rows = _rows(AGENTS, own, unseen) if recorded else []
    rows += _rows(CODING_AGENTS, coding, [0] * len(queries)) if coding[-1] else []
    return Report(rows, {}, notes=notes)


def _rows(heading: str, sums: list[dict[tuple[str, ...], Sums]], unseen: list[int]) -> list[Row]:
    """The dearest names are those of the last 30 days, then of all time."""
    whole = (spend(Sums.of(each.values()), lost) for each, lost in zip(sums, unseen, strict=True))
    rows = [{"name": heading, **dict(zip(PERIODS, whole, strict=True))}]
    for key in sorted(sums[-1], key=lambda key: [-each.get(key, NOTHING).cost for each in sums[-2:]])[
        :_SHOWN
    ]:
        figures = (spend(each.get(key, NOTHING)) for each in sums)
        rows.append({"name": f"  {key[0] or NO_MEMBER}", **dict(zip(PERIODS, figures, strict=True))})
    return rows
