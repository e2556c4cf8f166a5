"""How much of each budget is used, and whether that figure can be trusted."""

from sqlite3 import Connection

from agenthood.config import Config
from agenthood.config.settings import Limits
from agenthood.records import NANO, clean_name
from agenthood.reports.report import Row, counted
from agenthood.store.calendar import budget_periods
from agenthood.store.figures import NOTHING, Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.budgets import limit_of


def rows(db: Connection, config: Config) -> list[Row]:
    """One row for each budget, for the local day or month so far."""
    limits = config.budgets.each()
    spent = {
        (period, scope): ask.sums(db, scope, ask.Query(start), "owner")
        for period, start in (budget_periods() if limits else {}).items()
        for scope in ("model", "unseen")
    }
    found = []
    for member, period, dollars in limits:
        models, unseen = (
            spent[period, scope].get((clean_name(member),), NOTHING) for scope in ("model", "unseen")
        )
        found.append(row(member or "(all)", period, dollars, models, unseen.calls))
    if config.budgets.coding_agents != Limits():
        from agenthood.reports import usage_budget

        for period, dollars, sums, unreadable in usage_budget.spent(config):
            found.append({**row(usage_budget.NAME, period, dollars, sums), "unreadable_logs": unreadable})
            found[-1]["cost_complete"] &= not unreadable
    return found


def row(name: str, period: str, dollars: float, models: Sums, unseen: int = 0) -> Row:
    """One budget, against the model requests that fall under it."""
    limit = limit_of(dollars)
    return {
        "name": name,
        "period": period,
        "limit_usd": dollars,
        "cost_usd": models.cost / NANO,
        "used": models.cost / limit,
        "passed": models.cost > limit,
        "unpriced_calls": models.unpriced,
        "unseen_calls": unseen,
        "cost_complete": not (models.unpriced or unseen),
    }


def warnings(budgets: list[Row]) -> list[str]:
    """A sentence for each budget that is not known to be safe."""
    found = []
    for each in budgets:
        title = f"the {each['period']} budget for {each['name']}"
        if each["passed"]:
            found.append(f"{title} is passed")
        elif not each["cost_complete"]:
            gaps = [counted(each[key], key[:-1].replace("_", " ")) for key in _GAPS if each.get(key)]
            found.append(f"{title} may be passed: it leaves out {' and '.join(gaps)}")
    return found


_GAPS = ("unpriced_calls", "unseen_calls", "unreadable_logs")
