"""What MCP servers, tools and hooks cost in tokens and time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import asdict

from agenthood.errors import AgenthoodError
from agenthood.records import NANO, Scope, Step
from agenthood.reports.report import NONE, Report, Row, by_cost, dollars_of
from agenthood.store.calendar import UNITS
from agenthood.store.figures import MODEL_KEYS, NOTHING, TOOL_KEYS, Sums, percentiles_ms
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query

INSTALL_SCOPES = ("user", "project")
LAUNCHES = ("npx", "bunx", "uvx", "node", "binary", "http")
STEP_SCOPES: tuple[Scope, ...] = ("call", "tool_defs", "hook")
_EXPORTED: tuple[Scope, ...] = (*STEP_SCOPES, "model")
SCOPES = (*INSTALL_SCOPES, *LAUNCHES, "unknown", *_EXPORTED)
_INTERNAL = ("outer", "once", "price_pending", "extras", "tier", "cause", "carried_tokens", "parts", "cost")
EXPORT_FIELDS = (
    *(name for name in Step.__struct_fields__ if name not in _INTERNAL),
    *("total_tokens", "measured", "cost_usd"),
)
# For each `--by`, the keys that tell one row from another. The first is the row's name.
_KEYS = {"mcp": ("server",), "tool": ("tool", "server"), "consumer": ("consumer", "consumer_source")}


class Selection(NamedTuple):
    """A query with `--connector` and `--scope` in it. Make one with `select`."""

    query: Query
    scope: Scope | None = None

    def sums(self, db: Connection, scope: Scope, *by: str) -> dict[tuple[str, ...], Sums]:
        """The sums of a scope, if it is among those selected."""
        return ask.sums(db, scope, self.query, *by) if self.scope in (None, scope) else {}


def select(query: Query, connector: str | None = None, scope: str | None = None) -> Selection:
    """`scope` is an install scope, a way to launch, or a scope of steps."""
    scope = None if scope is None else scope.strip().lower()
    if scope is not None and scope not in SCOPES:
        raise AgenthoodError(f"--scope is {scope!r}; use one of {', '.join(SCOPES)}")
    query = query.in_detail()
    if connector is not None:
        query = query.narrowed(server="" if connector == NONE else connector)
    if scope == "unknown":
        query = query.narrowed(install_scope="", launch="")
    elif scope in (*INSTALL_SCOPES, *LAUNCHES):
        query = query.narrowed(**{"install_scope" if scope in INSTALL_SCOPES else "launch": str(scope)})
    return Selection(query, next((each for each in _EXPORTED if each == scope), None))


def leaderboard(home: str, by: str, wanted: Selection) -> Report:
    """Tool calls by "mcp", or by any key of a step."""
    with open_ledger(home) as db:
        ask.check_keys(db, "--by", [by], ("mcp", *TOOL_KEYS, *UNITS))
        ask.check_keys(db, "--where", wanted.query.where, TOOL_KEYS)
        report = board(db, by, wanted)
        if not report.rows:
            report.notes.append(explain_empty(db, home, wanted))
    return report


def board(db: Connection, by: str, wanted: Selection) -> Report:
    """Definitions get a figure of their own, hooks show only if asked for, and views stay apart."""
    keys, counted = (*_KEYS.get(by, (by,)), "seen_by"), wanted.scope or "call"
    groups: defaultdict[tuple[str, ...], _Group] = defaultdict(_Group)
    for scope in {counted, "tool_defs"} - {"model"}:
        for (*names, host), sums in wanted.sums(db, scope, *keys, "platform").items():
            group = groups[*names]
            group.add(_Group(definitions=sums) if scope == "tool_defs" else _Group(sums), host)
    for key, codes in ask.durations(db, counted, wanted.query, *keys).items():
        if key in groups:
            groups[key].durations = [codes]
    for key, tokens in _definitions_per_session(db, wanted, keys).items():
        groups[key].definition_tokens = tokens
    if by in ("mcp", "tool", "member") and wanted.scope in (None, "call"):
        for key, share in ask.sums(db, "share", wanted.query.narrowed(cause="tool"), *keys).items():
            groups[key].share = share

    rows, views = [], defaultdict[str, _Group](_Group)
    for (name, *others), group in groups.items():
        identity = {
            key: value if key == "server" else value or None
            for key, value in zip(keys[1:], others, strict=True)
        }
        rows.append({"name": name or NONE, **identity, **group.figures()})
        views[others[-1]].add(group)
    for (view,), tokens in _definitions_per_session(db, wanted, ("seen_by",)).items():
        views[view].definition_tokens = tokens
    totals = {view: {"seen_by": view or None, **views[view].figures()} for view in sorted(views)}
    report = Report(by_cost(rows), _main_view(totals), {"views": list(totals.values())})
    if len(totals) > 1:
        report.notes.append("an agent and a server can see the same call, so their views are not added up")
    if unmeasured := sum(each["unmeasured"] for each in totals.values()):
        report.notes.append(
            f"{unmeasured:,} of these calls lack a size, so tokens may be a lower bound; "
            "see `agenthood telemetry coverage`"
        )
    return report


def _definitions_per_session(
    db: Connection, wanted: Selection, keys: tuple[str, ...]
) -> dict[tuple[str, ...], int]:
    """Each tool's definition counts once, at its mean size over the sessions that listed it."""
    sizes: defaultdict[tuple[str, ...], int] = defaultdict(int)
    for key, sums in wanted.sums(db, "tool_defs", *keys, "server", "tool").items():
        sizes[key[:-2]] += round(sums.total_tokens / max(sums.calls, 1))
    return sizes


def _main_view(totals: dict[str, Row]) -> Row:
    """The view that saw the most calls."""
    nothing = {"seen_by": None, **_Group().figures()}
    return max(totals.values(), key=lambda each: (each["calls"], each["seen_by"] or ""), default=nothing)


def export(db: Connection, wanted: Selection) -> Iterator[Row]:
    """Single tool calls, definitions, hook dispatches and model calls, oldest first, with `EXPORT_FIELDS`."""
    ask.check_keys(db, "--where", wanted.query.where, dict.fromkeys((*TOOL_KEYS, *MODEL_KEYS, "error")))
    return map(_exported, ask.steps(db, [wanted.scope] if wanted.scope else _EXPORTED, wanted.query))


def _exported(step: Step) -> Row:
    row = asdict(step)
    for name in _INTERNAL:
        del row[name]
    measured = step.scope == "model" or step.measured
    dollars = None if step.cost is None else step.cost / NANO
    return row | {
        "labels": step.labels or {},
        "total_tokens": step.total_tokens,
        "measured": measured,
        "cost_usd": dollars,
    }


def explain_empty(db: Connection, home: str, wanted: Selection) -> str:
    """Why a selection has no rows."""
    everything = Query().in_detail()
    servers = {name or NONE for scope in STEP_SCOPES for (name,) in ask.sums(db, scope, everything, "server")}
    if not servers:
        return (
            f"no tool calls are recorded in {home} yet; start a server through `agenthood serve`, "
            "or call agenthood.instrument_mcp(server) in it"
        )
    for name in wanted.query.where.get("server", ()):
        if (name or NONE) not in servers:
            return f"no server is named {name or NONE!r}; there are {', '.join(sorted(servers)[:20])}"
    return "no tool calls match; try a longer --since, or no filter"


@dataclass
class _Group:
    """All that one row shows."""

    calls: Sums = NOTHING
    definitions: Sums = NOTHING
    share: Sums = NOTHING
    definition_tokens: int = 0
    durations: list[str] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)

    def add(self, other: "_Group", host: str = "") -> None:
        for name in ("calls", "definitions", "share"):
            if (sums := getattr(other, name)) is not NOTHING:
                setattr(self, name, getattr(self, name).plus(sums))
        self.durations += other.durations
        self.hosts |= {host, *other.hosts}

    def figures(self) -> Row:
        calls, (median, slow) = self.calls, percentiles_ms("".join(self.durations), 50, 95)
        return {
            "calls": calls.calls,
            "errors": calls.failed,
            "unmeasured": calls.unmeasured,
            "p50_ms": median,
            "p95_ms": slow,
            "input_tokens": calls.input_tokens,
            "output_tokens": calls.output_tokens,
            "total_tokens": calls.total_tokens,
            "input_bytes": calls.input_bytes,
            "output_bytes": calls.output_bytes,
            "definition_tokens": self.definition_tokens,
            "carried_tokens": self.share.carried_tokens,
            "cost_usd": dollars_of(self.share),
            "confidence": calls.confidence or self.definitions.confidence,
            "hosts": sorted(self.hosts - {""}),
        }
