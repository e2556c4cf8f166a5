"""The budget for coding agents: what their logs show, apart from what members spend."""

from contextlib import suppress
from typing import NamedTuple

from agenthood import home
from agenthood.config import Config
from agenthood.hosts.logs.scan import scan, survey
from agenthood.hosts.registry import WITH_LOGS
from agenthood.reports.stores.logs import Logs, opt_out
from agenthood.store.calendar import budget_periods
from agenthood.store.figures import NOTHING, Sums
from agenthood.store.ledger.query import Query
from agenthood.store.log_index.index import open_index

NAME = "(coding agents)"


class Spent(NamedTuple):
    """One limit, with the requests of the local day or month so far."""

    period: str
    dollars: float
    sums: Sums
    unreadable_logs: int


def spent(config: Config, *, wait: bool = True) -> list[Spent]:
    """Read this month's logs. Without `wait`, a scan that is under way is not waited for."""
    starts = budget_periods()
    found = survey(WITH_LOGS, since=starts["monthly"])
    with open_index(home.user_home(), keep=not opt_out(config), create=bool(found.files)) as index:
        with suppress(BlockingIOError):
            scan(index, found, wait=wait)
        return [
            Spent(
                period,
                dollars,
                Logs(index, config, Query(start)).sums().get((), NOTHING),
                len(found.unreadable),
            )
            for period, start in starts.items()
            if (dollars := getattr(config.budgets.coding_agents, period)) is not None
        ]
