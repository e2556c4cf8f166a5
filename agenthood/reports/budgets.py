"""How much of each budget is used, and whether that figure can be trusted."""

from agenthood.config import Config
from agenthood.config.settings import Limits
from agenthood.records import NANO, clean_name
from agenthood.reports import caveats
from agenthood.reports.report import Row, completeness
from agenthood.reports.stores.base import Store
from agenthood.store.calendar import budget_periods
from agenthood.store.figures import Sums
from agenthood.store.ledger.budgets import limit_of
from agenthood.store.query import Query

CODING_AGENTS = "(coding agents)"


def rows(ledger: Store) -> list[Row]:
    """One row for each budget, for the local day or month so far."""
    found, starts = [], budget_periods()
    for member, period, dollars in ledger.config.budgets.each():
        query = Query(starts[period]).narrowed(owner=clean_name(member))
        models, unseen = ledger.total("model", query), ledger.total("unseen", query)
        found.append(_row(member or "(all)", period, dollars, models, unseen.calls))
    return found + of_coding_agents(ledger.config)


def of_coding_agents(config: Config, *, wait: bool = True) -> list[Row]:
    """The budgets on what hosts' logs show. Without `wait`, a scan that is under way is not waited for."""
    if config.budgets.coding_agents == Limits():
        return []
    from agenthood.hosts.logs.scan import survey  # reports on the ledger start faster without these
    from agenthood.hosts.registry import WITH_LOGS
    from agenthood.reports.stores.logs import scanned

    found, starts = [], budget_periods()
    with scanned(config, survey(WITH_LOGS, since=starts["monthly"]), wait=wait) as logs:
        for period, start in starts.items():
            if (dollars := getattr(config.budgets.coding_agents, period)) is not None:
                row = _row(CODING_AGENTS, period, dollars, logs.total("model", Query(start)))
                if logs.found.unreadable:
                    row |= {"cost_complete": False, "cost_basis": "incomplete"}
                found.append({**row, "unreadable_logs": len(logs.found.unreadable)})
    return found


def warnings(budgets: list[Row]) -> list[str]:
    """A sentence for each budget that is not known to be safe."""
    found = []
    for each in budgets:
        title = f"the {each['period']} budget for {each['name']}"
        if each["passed"]:
            found.append(f"{title} is passed")
        elif each["cost_basis"] == "incomplete":
            found.append(f"{title} may be passed: it leaves out {caveats.gaps(each)}")
    return found


def _row(name: str, period: str, dollars: float, models: Sums, unseen: int = 0) -> Row:
    limit = limit_of(dollars)
    return {
        "name": name,
        "period": period,
        "limit_usd": dollars,
        "cost_usd": models.cost / NANO,
        "used": models.cost / limit,
        "passed": models.cost > limit,
        **completeness(models.doubts(unseen)),
    }
