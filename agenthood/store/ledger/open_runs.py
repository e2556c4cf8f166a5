"""Runs with no end yet, for two gauges: what the dearest running one has cost, and how many have died."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Self

from agenthood import system
from agenthood.records import Record, Step, now_ms
from agenthood.store.ledger.ingest import complete_prices
from agenthood_exporters.counters import Counters, LabelLimit

UNFINISHED_MS = 24 * 3_600_000  # how long after its last step a dead run is counted
_RECHECK_MS = 1000  # before the system is asked again whether a run's process is alive
# The first condition is the index's.
_SELECT = """SELECT id, member, machine, pid, max(ts, last_ts), ifnull(cost, 0)
    FROM runs WHERE outcome IS NOT 'succeeded' AND outcome IS NULL AND max(ts, last_ts) >= ?"""


@dataclass(slots=True)
class _Open:
    member: str
    machine: str
    pid: int
    last_ts: int
    cost: int = 0
    to_price: list[Step] = field(default_factory=list)  # only if it is asked for, as prices load slowly
    alive: bool = True
    checked: int = 0


class OpenRuns:
    """The database's open runs, followed through later records."""

    def __init__(self) -> None:
        self._runs: dict[str, _Open] = {}
        self._shown: set[tuple[str, str]] = set()

    def load(self, db: Connection) -> Self:
        """Start again from the database."""
        self._runs = {run: _Open(*rest) for run, *rest in db.execute(_SELECT, [now_ms() - UNFINISHED_MS])}
        return self

    def add(self, records: Iterable[Record]) -> None:
        """Follow starts, ends and model requests that the database does not have yet."""
        for record in records:
            if isinstance(record, Step):
                for run in filter(None, map(self._runs.get, (record.run, *(record.outer or ())))):
                    run.last_ts = max(run.last_ts, record.ts)
                    run.cost += record.cost or 0
                    run.to_price += [record] * record.price_pending
            elif record.outcome:
                self._runs.pop(record.id, None)
            else:
                self._runs[record.id] = _Open(record.member, record.machine, record.pid, record.ts)

    def add_counters(self, counters: Counters, members: Collection[str] | None = None) -> None:
        """Add the gauges that are above zero, or were the last time. `members` limits the one of cost."""
        now, limit, before = now_ms(), LabelLimit(), self._shown
        values = {key: 0 for key in before if key[1] != "cost" or members is None or key[0] in members}
        for run in self._runs.values():
            if run.alive and now - run.checked >= _RECHECK_MS:
                run.alive, run.checked = system.is_running(run.machine, run.pid), now
            if not run.alive and run.last_ts >= now - UNFINISHED_MS:
                values[run.member, "unfinished"] = values.get((run.member, "unfinished"), 0) + 1
            elif run.alive and (members is None or run.member in members) and (cost := _cost(run)):
                values[run.member, "cost"] = max(values.get((run.member, "cost"), 0), cost)
        self._shown = (before - set(values)) | {key for key, value in values.items() if value}
        for (member, name), value in values.items():
            row = counters.row("open_runs", limit("open_runs", (member,)))
            row[name] = max(row[name], value) if name == "cost" else row[name] + value


def _cost(run: _Open) -> int:
    complete_prices(run.to_price)
    run.cost += sum([step.cost or 0 for step in run.to_price])
    run.to_price.clear()
    return run.cost
