"""What is spent against budgets. A member's budget includes the runs that are nested in its own."""

from collections import defaultdict
from collections.abc import Iterable
from sqlite3 import Connection

from agenthood.config.settings import Budgets
from agenthood.records import NANO, Step, clean_name
from agenthood.store.ledger import query
from agenthood.store.query import Query
from agenthood_exporters.counters import Counters

Spent = defaultdict[tuple[str, str], int]  # nano-dollars by member ("" for all) and period


def read_spent(db: Connection, starts: dict[str, int]) -> Spent:
    """The spend in the database, from the start of each period."""
    spent: Spent = defaultdict(int)
    for period, start in starts.items():
        for (owner,), sums in query.sums(db, "model", Query(start), "owner").items():
            spent[owner, period] = sums.cost
    return spent


def add_spent(spent: Spent, steps: Iterable[Step], starts: dict[str, int]) -> None:
    """Add steps that are not in the database yet."""
    for step in steps:
        for period, start in starts.items():
            if step.scope == "model" and step.ts >= start:
                for owner in {"", step.member, *(step.outer or {}).values()}:
                    spent[owner, period] += step.cost or 0


def limit_of(dollars: float) -> int:
    """A limit in nano-dollars. Zero becomes one, so that spend can still be divided by it."""
    return round(dollars * NANO) or 1


def add_counters(counters: Counters, budgets: Budgets, spent: Spent) -> None:
    """Give each budget its row of counters."""
    for member, period, dollars in budgets.each():
        key = clean_name(member), period
        counters.row("budget", key).update(spent=spent[key], limit=limit_of(dollars))
