"""The developer's axis: what servers and tools cost, from the ledger's rollups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import asdict

from agenthood.errors import AgenthoodError
from agenthood.model import Call
from agenthood.reports.report import Report, Row
from agenthood.store import rollups
from agenthood.store.ingest import open_ledger
from agenthood.store.rollups import Key, Summary

INSTALL_SCOPES = ("user", "project")
LAUNCHES = ("npx", "bunx", "uvx", "node", "binary", "http")
RECORD_SCOPES = ("call", "tool_defs", "hook")
SCOPES = (*INSTALL_SCOPES, *LAUNCHES, "unknown", *RECORD_SCOPES)
EXPORT_FIELDS = (*Call.__struct_fields__, "total_tokens", "measured")
NONE = "(none)"


class Filter(NamedTuple):
    """`--connector` and `--scope`. Make one with `filter_of`."""

    connector: str | None = None
    scope: str | None = None

    def keeps(self, row: Key | Call) -> bool:
        if self.connector is not None and self.connector != (row.server or NONE):
            return False
        if self.scope == "unknown":
            return not row.install_scope and not row.launch
        return self.scope in (None, row.install_scope, row.launch, row.scope)


def filter_of(connector: str | None, scope: str | None) -> Filter:
    scope = None if scope is None else scope.strip().lower()
    if scope is not None and scope not in SCOPES:
        raise AgenthoodError(f"--scope is {scope!r}; use one of {', '.join(SCOPES)}")
    return Filter(connector, scope)


def _by_consumer(key: Key) -> Row:
    name, _, source = key.name.partition("\t")
    return {"name": name or NONE, "consumer_source": source or None}


# What tells one row from another, for each `--by`.
_GROUPS: dict[str, Callable[[Key], Row]] = {
    "mcp": lambda key: {"name": key.server or NONE},
    "tool": lambda key: {"name": key.name, "server": key.server},
    "consumer": _by_consumer,
}


def leaderboard(
    home: str, by: str = "mcp", since: int = 0, connector: str | None = None, scope: str | None = None
) -> Report:
    """Heaviest first. `by` is "mcp" or one of `rollups.DIMENSIONS`, and `since` is in epoch milliseconds."""
    wanted = filter_of(connector, scope)
    with open_ledger(home) as db:
        report = board(db, by, since, wanted)
        if not report.rows:
            report.notes.append(explain_empty(db, home, wanted))
    return report


def board(db: Connection, by: str, since: int = 0, wanted: Filter = Filter()) -> Report:  # noqa: B008
    """Scopes are never summed: definitions get a figure of their own, and hooks show only when asked for."""
    group_of = _GROUPS.get(by, lambda key: {"name": key.name or NONE})
    counted = "hook" if wanted.scope == "hook" else "call"
    groups: defaultdict[tuple[tuple[str, str], ...], _Group] = defaultdict(_Group)
    for key, summary in rollups.summarize(db, "tool" if by == "mcp" else by, since).items():
        if key.scope in (counted, "tool_defs") and wanted.keeps(key):
            groups[tuple(group_of(key).items())].add(key, summary)

    rows = [{**dict(identity), **group.figures()} for identity, group in groups.items()]
    rows.sort(key=lambda row: (-row["total_tokens"], -row["calls"], -row["definition_tokens"], row["name"]))
    report = Report(rows, _Group.of_all(groups.values()).figures())
    if unmeasured := report.totals["unmeasured"]:
        report.notes.append(
            f"{unmeasured:,} of these calls lack a size, so tokens may be a lower bound; "
            "see `agenthood telemetry coverage`"
        )
    return report


def calls(db: Connection, since: int, wanted: Filter) -> Iterator[Row]:
    """Single rows of every scope, oldest first, with the keys of `EXPORT_FIELDS`."""
    for call in filter(wanted.keeps, rollups.read_calls(db, since)):
        row = asdict(call)
        row["total_tokens"] = (call.input_tokens or 0) + (call.output_tokens or 0)
        row["measured"] = call.measured
        yield row


def explain_empty(db: Connection, home: str, wanted: Filter) -> str:
    servers = sorted(server or NONE for server in rollups.servers(db))
    if not servers:
        return (
            f"no tool calls are recorded in {home} yet; start a server through `agenthood serve`, "
            "or call agenthood.instrument_mcp(server) in it"
        )
    if wanted.connector is not None and wanted.connector not in servers:
        return f"no server is named {wanted.connector!r}; there are {', '.join(servers[:20])}"
    return "no tool calls match; try a longer --since, or no filter"


class _Group:
    def __init__(self) -> None:
        self._calls, self._definitions = Summary(), Summary()
        self._hosts: set[str] = set()

    @classmethod
    def of_all(cls, groups: Iterable["_Group"]) -> "_Group":
        whole = cls()
        for group in groups:
            whole._calls.add(group._calls)
            whole._definitions.add(group._definitions)
            whole._hosts |= group._hosts
        return whole

    def add(self, key: Key, summary: Summary) -> None:
        (self._definitions if key.scope == "tool_defs" else self._calls).add(summary)
        self._hosts.add(key.host)

    def figures(self) -> Row:
        calls, definitions = self._calls, self._definitions
        return {
            "calls": calls.calls,
            "errors": calls.errors,
            "unmeasured": calls.calls - calls.measured,
            "p50_ms": calls.percentile_ms(50),
            "p95_ms": calls.percentile_ms(95),
            "input_tokens": calls.input_tokens,
            "output_tokens": calls.output_tokens,
            "total_tokens": calls.input_tokens + calls.output_tokens,
            "input_bytes": calls.input_bytes,
            "output_bytes": calls.output_bytes,
            "definition_tokens": definitions.input_tokens + definitions.output_tokens,
            "confidence": calls.confidence or definitions.confidence,
            "hosts": sorted(self._hosts - {""}),
        }
