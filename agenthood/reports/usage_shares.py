"""Play indexed conversations through `measure.carry`, paying for each turn once."""

from collections import Counter, defaultdict
from typing import NamedTuple

from agenthood.analysis.carry import Conversation
from agenthood.measure.prices import Rates
from agenthood.model import Confidence, Usage
from agenthood.reports.usage_logs import Logs
from agenthood.sources.logs.conversations import Call, Event, Tool, conversations
from agenthood.sources.logs.events import Kind
from agenthood.store import usage_events, usage_query

Session = tuple[str, str]  # platform and id
_LEVELS = list(Confidence)


class _Bill(NamedTuple):
    payer: Session | None  # None for a copy, or a turn that is not selected: it only fills the context
    usage: Usage
    rates: Rates | None = None
    cost: int | None = None


class Shares:
    def __init__(self, logs: Logs) -> None:
        self.tools: defaultdict[Tool, Counter[str]] = defaultdict(Counter)
        self.sessions: Counter[Session] = Counter()  # the tools' nano-dollars
        self.turns = 0
        self._logs, db = logs, logs.index.db
        self._paid: set[int] = set()
        for file in usage_events.files(
            db
        ):  # of two copies of a conversation, the longer is the more complete
            if bills := self._bills(file):
                for events in conversations(db, file):
                    self._play(events, bills)

    def _bills(self, file: int) -> dict[int, _Bill]:
        """Empty if the file has no turn to pay for."""
        logs, bills, before = self._logs, {}, self.turns
        stored = usage_query.requests_by_key(logs.db, usage_events.refs(logs.db, file, Kind.TURN))
        for key, (number, ts, cost, duplicate, usage) in stored.items():
            origin = logs.origins.get(number)
            if (
                origin is None
                or duplicate
                or key in self._paid
                or not logs.query.since <= ts < logs.query.until
            ):
                bills[key] = _Bill(None, usage)
                continue
            self._paid.add(key)
            self.turns += 1
            rates = logs.prices.rates(origin.provider, origin.model, usage, ts)
            bills[key] = _Bill(
                (origin.platform, origin.session), usage, rates, None if logs.own_rates(origin) else cost
            )
        return bills if self.turns > before else {}

    def _play(self, events: list[Event], bills: dict[int, _Bill]) -> None:
        talk: Conversation[Tool] = Conversation()
        payer = None
        for kind, subject in events:
            if kind is Kind.TURN and (bill := bills.pop(subject, None)):
                if bill.payer != payer:
                    self._collect(talk, payer)
                    payer = bill.payer
                talk.turn(bill.usage, bill.rates, bill.cost)
            elif kind is Kind.COMPACTED:
                talk.compact()
            elif kind is Kind.CALL:
                talk.called(subject.tool, 0 if subject.inner else subject.sent)
                if payer:
                    self._count(subject)
            elif kind is Kind.RESULT and not subject.inner:
                talk.add(subject.tool, subject.received)
            elif kind is Kind.CLEARED:
                talk.remove(subject.tool, subject.received or 0)
        self._collect(talk, payer)

    def _count(self, call: Call) -> None:
        fields = self.tools[call.tool]
        fields["calls"] += 1
        fields["errors"] += call.error
        fields["input"] += call.sent
        fields["output"] += call.received or 0
        fields[_LEVELS[call.confidence]] = 1

    def _collect(self, talk: Conversation[Tool], payer: Session | None) -> None:
        for tool, part in talk.take().items():
            if payer:
                fields = self.tools[tool]
                fields["carried"] += part.carried_tokens
                fields["cost"] += part.cost or 0
                fields["priced"] += part.cost is not None
                fields["unpriced"] += part.unpriced
                self.sessions[payer] += part.cost or 0
