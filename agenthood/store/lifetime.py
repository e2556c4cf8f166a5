"""Lifetime values for StatsD's gauges, from every process, without a fold on each run.

They are the database's totals plus the journal's tail. Between folds only new lines are read.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from agenthood.config.settings import Budgets
from agenthood.model import Event
from agenthood.store import journal, totals
from agenthood.store.database import connect, transaction
from agenthood.store.ingest import is_folded
from agenthood.store.schema import LEDGER
from agenthood.store.tally import tally
from agenthood_exporters.counters import Counters, Labels

_RUNS = re.compile(rb'\{"kind":"run",.*"outcome".*')
_RUNS_AND_COSTS = re.compile(_RUNS.pattern + rb'|\{"kind":"model",.*')
_HEAD = 256  # a journal's first bytes tell it from the next, where an inode number may be reused


class Lifetime:
    """Not thread-safe."""

    def __init__(self, home: str, budgets: Budgets) -> None:
        self._home, self._folder = home, journal.folder_of(home)
        self._path = os.path.join(self._folder, journal.CURRENT)
        self._budgets = budgets if budgets.each() else None
        self._head, self._offset = b"", 0
        self._runs, self._starts = Counters(), dict[str, int]()
        self._spent: totals.Spent = defaultdict(int)

    def read(self, members: Iterable[Labels]) -> Counters:
        """The members' run counters, and every budget."""
        starts = totals.period_starts() if self._budgets else {}
        if starts != self._starts or not self._follow():
            self._starts = starts
            while not self._reload():
                pass
        gauges = Counters()
        known = self._runs.rows("run")
        gauges.families["run"] = {labels: known[labels] for labels in members if labels in known}
        if self._budgets:
            totals.add_budgets(gauges, self._budgets, self._spent)
        return gauges

    def _follow(self) -> bool:
        head, tail = self._read_journal(self._offset)
        if not self._head or not head.startswith(self._head):
            return False
        self._offset += self._take(tail)
        return True

    def _reload(self) -> bool:
        """False if a fold came between the reads, so that some events may be in both or neither."""
        self._head = b""
        head, current = self._read_journal(0)
        sealed = {}
        with suppress(FileNotFoundError):
            for name in journal.sealed_names(self._folder):
                with suppress(FileNotFoundError), open(os.path.join(self._folder, name), "rb") as stream:
                    sealed[name] = stream.read()
        with connect(self._home, LEDGER, wait=False) as db, transaction(db, write=False):
            self._runs, self._spent = totals.read(db, "run"), totals.read_spent(db, self._starts)
            unfolded = [data for name, data in sealed.items() if not is_folded(db, name)]
        if not self._read_journal(len(current))[0].startswith(head):
            return False
        for data in unfolded:
            self._take(data)
        self._head, self._offset = head, self._take(current)
        return True

    def _read_journal(self, offset: int) -> tuple[bytes, bytes]:
        try:
            with open(self._path, "rb", buffering=0) as stream:
                head = stream.read(_HEAD)
                stream.seek(offset)
                return head, stream.readall()
        except FileNotFoundError:
            return b"", b""

    def _take(self, data: bytes) -> int:
        """Add whole lines, and return how many bytes they are."""
        end = data.rfind(b"\n") + 1
        events: list[Event] = []
        for line in (_RUNS_AND_COSTS if self._budgets else _RUNS).findall(data, 0, end):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # the fold reports torn lines
                events.append(journal.decode(line))
        tally(events, self._runs, lambda _, labels: labels)
        totals.add_spent(self._spent, events, self._starts)
        return end
