"""Give the indexed conversations of hosts' logs their prices, so that each request is paid for once."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec import structs

from agenthood.conversation.profile import Replay
from agenthood.conversation.request import Request
from agenthood.hosts.logs import pricing
from agenthood.hosts.logs.conversations import assemble
from agenthood.hosts.logs.scan import no_collections
from agenthood.hosts.logs.workers import on_all_cores
from agenthood.records import Usage
from agenthood.reports.stores.logs import Logs
from agenthood.store.log_index import events as usage_events
from agenthood.store.log_index import query as usage_query
from agenthood.store.log_index.query import Origin, StoredRequest

REQUESTS_PER_WORKER, REQUESTS_IN_MEMORY = 2500, 50_000

Summary = TypeVar("Summary")


class Paid(NamedTuple):
    """A conversation, in which the requests that one session pays for are billed."""

    origin: Origin
    requests: list[Request]

    def replay(self, *, savings: bool = True) -> Replay:
        """What its causes cost."""
        return Replay(self.requests, False, self.origin.platform if savings else None)

    def billing(self, billed: Sequence[bool]) -> "Paid":
        """The same conversation, with other requests billed."""
        pairs = zip(self.requests, billed, strict=True)
        return Paid(
            self.origin,
            [each if each.billed == flag else structs.replace(each, billed=flag) for each, flag in pairs],
        )


class _Stored(NamedTuple):
    """All that a worker needs of the index for one conversation."""

    packed: list[bytes]
    requests: dict[int, StoredRequest]
    billed: set[int]


def conversations(logs: Logs) -> Iterator[Paid]:
    """The conversations of the selected requests."""
    return (paid for batch in _batches(logs) for stored in batch for paid in _priced(logs, stored))


def summaries(logs: Logs, summarise: Callable[[Paid], Summary]) -> Iterator[Summary]:
    """A summary of each of `conversations`, made on several cores if there are many."""

    def work(stored: _Stored) -> list[list[Summary]]:
        return [[summarise(paid) for paid in _priced(logs, stored)]]

    with no_collections():
        for batch in _batches(logs):
            found = {}  # by conversation, since a result comes twice if its worker dies
            for stored, made in on_all_cores(
                work, batch, [len(each.requests) / REQUESTS_PER_WORKER for each in batch]
            ):
                found[id(stored)] = made
            yield from (summary for made in found.values() for summary in made)


def _batches(logs: Logs) -> Iterator[list[_Stored]]:
    """Of two copies of a conversation the longer pays, being more complete."""
    if pricing.is_current(logs.index):
        logs.prices.schedules = pricing.schedules(logs.index)
    unpaid, batch, size = logs.distinct("key"), [], 0
    for file, thread, keys in usage_events.threads(logs.db, unpaid):
        if billed := unpaid.intersection(keys):
            unpaid -= billed
            requests = usage_query.requests_by_key(logs.db, keys)
            batch.append(_Stored(usage_events.packed(logs.db, file, thread), requests, billed))
            if (size := size + len(keys)) >= REQUESTS_IN_MEMORY:
                yield batch
                batch, size = [], 0
    yield batch


def _priced(logs: Logs, stored: _Stored) -> Iterator[Paid]:
    requests, payers = [], dict[str, tuple[Origin, set[int]]]()
    for key, each in assemble(usage_events.unpack(stored.packed)).items():
        if (row := stored.requests.get(key)) is None:
            requests.append(Request(0, "", Usage(), None, None, each.parts, billed=False))
            continue
        billed, rates, cost = key in stored.billed, None, None
        if billed:
            origin = logs.origins[row.origin]
            rates = logs.prices.rates(origin.provider, origin.model, row.usage, row.ts)
            cost = rates.cost(row.usage) if rates and logs.own_rates(origin) else row.cost
            if origin.session not in payers:
                payers[origin.session] = origin, set()
            payers[origin.session][1].add(len(requests))
        requests.append(
            Request(
                row.ts,
                row.model,
                row.usage,
                rates,
                cost,
                each.parts,
                not row.partial,
                each.reason,
                billed,
                each.unsent,
            )
        )
    for origin, places in payers.values():
        paid = Paid(origin, requests)
        yield paid if len(payers) == 1 else paid.billing([at in places for at in range(len(requests))])
