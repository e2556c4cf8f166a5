"""Ask the index of hosts' logs a `Query`, as `query` asks the ledger."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple

from msgspec import Struct, json

from agenthood.errors import AgenthoodError
from agenthood.measure.prices.book import PriceBook, Rates
from agenthood.records import Usage
from agenthood.store.calendar import SLOT_MS, UNITS, name_of
from agenthood.store.figures import Sums
from agenthood.store.ledger.query import Query
from agenthood.store.log_index import projects as usage_projects
from agenthood.store.log_index.index import FIGURES

Names = tuple[str, ...]
USAGE_COLUMNS = ("input", "cache_read", "cache_write", "output", "cache_write_1h", "reasoning", "extras")
_CHOSEN = "origin IN (SELECT value FROM json_each(:origins))"
_SINGLE = f"""SELECT origin, ts, ts, {", ".join(FIGURES.values())}, iif(summed, NULL, reasoning), extras
    FROM requests WHERE NOT duplicate AND ts >= :since AND ts < :until"""


class Origin(NamedTuple):
    """What a request has in common with its neighbours. Each name is a key to group and filter by."""

    platform: str
    project: str
    session: str
    subagent: str
    subagent_type: str
    branch: str
    provider: str
    model: str
    tier: tuple[tuple[str, str], ...]

    def name(self, key: str) -> str:
        """The value of one of `KEYS`."""
        return "+".join(value for _, value in self.tier) if key == "tier" else str(getattr(self, key))


KEYS = Origin._fields


class Subtotal(NamedTuple):
    """Some requests of one origin, added up, with the times of the first and the last."""

    origin: Origin
    first: int
    last: int
    sums: Sums


class StoredRequest(Struct, gc=False):
    """One request as the index has it. Its cost is at list prices."""

    origin: int
    model: str
    ts: int
    cost: int | None
    partial: bool
    usage: Usage


class Quota(NamedTuple):
    """How much of a subscription's window was used at some time, by its host's own account."""

    platform: str
    name: str
    minutes: int  # the window's length
    ts: int
    used: float  # a fraction
    resets: int | None


class Selection:
    """The requests that a query is about, at the user's prices.

    A session is matched by the start of its id, and a project also without the suffix of its name.
    """

    def __init__(self, db: Connection, query: Query, prices: PriceBook) -> None:
        for key in query.where.keys() - KEYS:
            raise AgenthoodError(f"--where has the key {key!r}; hosts' logs have {', '.join(KEYS)}")
        self.db, self.query, self.prices = db, query, prices
        self._own, self._alias = cache(prices.own), cache(prices.alias)
        self._periods = {unit: cache(partial(name_of, unit, zone=query.zone)) for unit in UNITS}

    @cached_property
    def origins(self) -> dict[int, Origin]:
        """The origins that pass the filters, without those whose last request came before the period."""
        projects = usage_projects.names(self.db)
        sessions, since = self.query.where.get("session", ("",)), self.query.since
        tests = " OR ".join(["instr(session, ?) = 1"] * len(sessions))
        recent = "origin IN (SELECT origin FROM sums INDEXED BY sums_by_time WHERE last >= ?)"
        rows = self.db.execute(
            f"SELECT * FROM origins WHERE ({tests}) AND {recent if since else '? = 0'}", [*sessions, since]
        )
        found = {row[0]: Origin._make((row[1], projects[row[2]], *row[3:9], pairs(row[9]))) for row in rows}
        for key, values in self.query.where.items():
            found = {number: each for number, each in found.items() if _passes(key, each.name(key), values)}
        return found

    def own_rates(self, origin: Origin) -> Rates | None:
        """The user's price for an origin's model, if it replaces the list's."""
        return self._own(origin.provider, origin.model)

    def sums(self, *by: str) -> dict[Names, Sums]:
        """The requests added up, for each combination of values of some `KEYS` and units of time."""
        groups = self.grouped(self.subtotals(*by), by)
        return {names: Sums.of(each.sums for each in members) for names, members in groups.items()}

    def subtotals(self, *by: str | None, by_slot: bool = False) -> list[Subtotal]:
        """The requests added up by origin, and by any units of time in `by` or else by quarter hour."""
        aliased = {number for number, each in self.origins.items() if self._alias(each.provider, each.model)}
        periods = ["slot"] if by_slot else [f"{unit}_of(slot)" for unit in UNITS if unit in by]
        for unit in UNITS.keys() & by:
            self.db.create_function(f"{unit}_of", 1, self._periods[unit])
        whole, figures = "first >= :since AND last < :until", ", ".join(f"sum({name})" for name in FIGURES)
        rows = self.db.execute(
            f"""SELECT origin, min(first), max(last), {figures}, NULL, '' FROM sums
            WHERE {_CHOSEN} AND {whole} GROUP BY {", ".join(["origin", *periods])}
            UNION ALL {_SINGLE} AND (origin, ts / {SLOT_MS}) IN (SELECT origin, slot FROM sums
                WHERE {_CHOSEN} AND last >= :since AND first < :until AND NOT ({whole}))""",
            self._values(self.origins.keys() - aliased),
        )
        return [*self._priced(rows), *(self._singly(aliased) if aliased else ())]

    def requests(self) -> Iterator[Subtotal]:
        """Each request by itself, oldest first."""
        return self._singly(self.origins)

    def distinct(self, column: Literal["key", "file"]) -> set[int]:
        """The keys of the requests, or the files that they were read from."""
        select = f"""SELECT requests.{column} FROM json_each(?) CROSS JOIN requests ON origin = value
            WHERE ts >= ? AND ts < ? AND NOT duplicate"""
        given = json.encode([*self.origins]).decode(), self.query.since, self.query.until
        return {value for (value,) in self.db.execute(select, given)}

    def grouped(self, subtotals: Sequence[Subtotal], by: Names) -> dict[Names, list[Subtotal]]:
        """Subtotals by their values of some keys, in the order of those values."""

        def naming(key: str) -> Callable[[Subtotal], str]:
            if key not in UNITS:
                return lambda each: each.origin.name(key)
            return lambda each: self._periods[key](each.first // SLOT_MS)

        groups: defaultdict[Names, list[Subtotal]] = defaultdict(list)
        for each, *names in zip(subtotals, *(map(naming(key), subtotals) for key in by), strict=True):
            groups[tuple(names)].append(each)
        return {names: groups[names] for names in sorted(groups)}

    def quotas(self) -> list[Quota]:
        """What hosts said of their subscriptions, a quarter hour apart at the closest, oldest first."""
        rows = self.db.execute(
            f"SELECT {', '.join(Quota._fields)} FROM quotas WHERE ts >= ? AND ts < ? ORDER BY ts",
            [self.query.since, self.query.until],
        )
        return [Quota(*row) for row in rows if row[0] in self.query.where.get("platform", row[:1])]

    def shortfalls(self) -> dict[tuple[str, str], int]:
        """By platform and session: the tokens by which its host's own total is above its requests."""
        lineages = defaultdict(list)
        for platform, session, lineage, tokens in self.db.execute("SELECT * FROM totals"):
            lineages[platform, lineage or session].append((tokens, session))
        rows = self.db.execute(
            """SELECT platform, session, sum(input + cache_read + cache_write + output) FROM origins
            CROSS JOIN sums USING (origin) WHERE (platform, session) IN (SELECT platform, session FROM totals)
            GROUP BY 1, 2"""
        )
        counted, found = {row[:2]: row[2] for row in rows} if lineages else {}, {}
        for (platform, _), totals in lineages.items():
            tokens, session = max(totals)
            if (missing := tokens - sum(counted.get((platform, each), 0) for _, each in totals)) > 0:
                found[platform, session] = missing
        return found

    def _singly(self, origins: Iterable[int]) -> Iterator[Subtotal]:
        return self._priced(
            self.db.execute(f"{_SINGLE} AND {_CHOSEN} ORDER BY ts, key", self._values(origins))
        )

    def _values(self, chosen: Iterable[int]) -> dict[str, object]:
        origins = json.encode([*chosen]).decode()
        return {"since": self.query.since, "until": self.query.until, "origins": origins}

    def _priced(self, rows: Iterable[Any]) -> Iterator[Subtotal]:
        """The user's prices have no tiers, so a sum can be priced. An alias needs single requests."""
        origins = self.origins
        for number, first, last, *row in rows:
            fresh, read, write, output, hour, calls, cut_short, unpriced, cost, reasoning, extras = row
            if origin := origins.get(number):
                if rates := self.own_rates(origin):
                    usage = Usage(
                        fresh, read, write, output, hour, reasoning or 0, pairs(extras), origin.tier
                    )
                    single = reasoning is not None and self.prices.cost(
                        origin.provider, origin.model, usage, first
                    )
                    unpriced, cost = 0, single or rates.cost(usage)
                figures = fresh, read, write, output, cost, calls - unpriced, unpriced, cut_short
                yield Subtotal(origin, first, last, Sums(calls, 0, 0, 0, 0, *figures, native=calls))


def requests_by_key(db: Connection, keys: Iterable[int]) -> dict[int, StoredRequest]:
    """The requests that have some keys, whatever their period or origin."""
    rows = db.execute(
        f"""SELECT requests.key, tier, origin, model, ts, cost, partial, {", ".join(USAGE_COLUMNS)}
        FROM json_each(?) CROSS JOIN requests ON requests.key = value JOIN origins USING (origin)""",
        [json.encode([*keys]).decode()],
    )
    return {
        key: StoredRequest(origin, model, ts, cost, cut_short, usage_of(usage, pairs(tier)))
        for key, tier, origin, model, ts, cost, cut_short, *usage in rows
    }


def latest_prompt(db: Connection, origins: Mapping[int, Origin]) -> int:
    """The tokens that were sent in the last request of the main threads among some origins."""
    mains = json.encode([number for number, each in origins.items() if not each.subagent]).decode()
    select = (
        f"SELECT input + cache_read + cache_write FROM requests WHERE {_CHOSEN} ORDER BY ts DESC, rowid DESC"
    )
    row = db.execute(f"{select} LIMIT 1", {"origins": mains}).fetchone()
    return int(row[0]) if row else 0


def is_empty(db: Connection) -> bool:
    """Whether the index has no request at all."""
    return db.execute("SELECT 1 FROM sums").fetchone() is None


def usage_of(columns: Sequence[Any], tier: tuple[tuple[str, str], ...]) -> Usage:
    """A request's usage, from its `USAGE_COLUMNS` and its origin's tier."""
    return Usage._make((*columns[:6], pairs(columns[6]), tier))


@lru_cache(maxsize=256)
def pairs(text: str) -> tuple[tuple[str, Any], ...]:
    """A stored `Usage.extras` or `Usage.tier`."""
    return json.decode(text or "[]", type=tuple[tuple[str, Any], ...])


def as_text(value: tuple[tuple[str, Any], ...]) -> str:
    """A `Usage.extras` or `Usage.tier`, as it is stored."""
    return json.encode(value).decode() if value else ""


def _passes(key: str, name: str, values: Names) -> bool:
    if key == "session":
        return True  # the database has tested it
    return name in values or (
        key == "project" and name.rpartition(usage_projects.TWIN)[0] in {*values} - {""}
    )
