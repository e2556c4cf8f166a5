"""All five surfaces on one board: what ran, beside what is on disk. The two are never summed."""

import os
from collections import defaultdict
from collections.abc import Iterable

from agenthood.config import Config
from agenthood.hosts.install import installed
from agenthood.reports import footprint
from agenthood.reports.report import Report, Row
from agenthood.reports.telemetry import Filter, filter_of
from agenthood.store import rollups
from agenthood.store.ingest import open_ledger
from agenthood.store.rollups import Key, Summary

_SUMMED = ("calls", "errors", "unmeasured", "input_tokens", "output_tokens", "total_tokens")
_PATHS = ("path", "resources")


def surface_board(
    config: Config,
    since: int = 0,
    connector: str | None = None,
    scope: str | None = None,
    static: Report | None = None,
) -> Report:
    """`static` is a footprint that is at hand already. A static row has no time, so `since` leaves it in."""
    wanted = filter_of(connector, scope)
    with open_ledger(config.home) as db:
        kept = [pair for pair in rollups.summarize(db, "tool", since).items() if wanted.keeps(pair[0])]
    ran = _runtime_rows(pair for pair in kept if pair[0].scope != "tool_defs")
    definitions = _runtime_rows(pair for pair in kept if pair[0].scope == "tool_defs")
    static = static or footprint.footprint()
    sizes = _static_rows(static.rows, wanted)
    totals = {
        "runtime": footprint.totals(ran, _SUMMED),
        "static": footprint.totals(sizes, footprint.SUMMED),
        "definition_tokens": sum(row["total_tokens"] for row in definitions),
    }
    notes = [*static.notes]
    if unmeasured := sum(row["unmeasured"] for row in ran):
        notes.append(f"{unmeasured:,} calls lack a size, so the runtime total is a lower bound")
    if not ran and (since or wanted != Filter()):
        notes.append("no server or hook calls match; try a longer --since, or no filter")
    elif not ran:
        notes.append(f"no server or hook calls are recorded in {config.home} yet; try `agenthood install`")
    return Report(ran + sizes, totals, notes=notes)


def label(row: Row) -> str:
    """A tool with its server, an event with its hook, and a plugin's part with the plugin."""
    if not row["server"]:
        return str(row["name"])
    return (
        f"{row['name']} ({row['server']})" if row["surface"] == "hook" else f"{row['server']}/{row['name']}"
    )


def other_homes(config: Config) -> list[str]:
    """Notes on wrappers whose rows this board cannot show, as in a project with a home of its own."""
    homes = {os.path.realpath(wrapper.home) for wrapper in installed()[0] if wrapper.home}
    return [
        f"some wrappers record in {home}; set AGENTHOOD_HOME to it to see their calls"
        for home in sorted(homes - {os.path.realpath(config.home)})
    ]


def _runtime_rows(summaries: Iterable[tuple[Key, Summary]]) -> list[Row]:
    groups: defaultdict[tuple[str, str, str], Summary] = defaultdict(Summary)
    for key, summary in summaries:
        groups[key.scope, key.server, key.name].add(summary)
    rows: list[Row] = [
        {
            "name": name,
            "surface": "hook" if scope == "hook" else "server",
            "kind": "runtime",
            "server": server,
            "calls": summary.calls,
            "errors": summary.errors,
            "unmeasured": summary.calls - summary.measured,
            "input_tokens": summary.input_tokens,
            "output_tokens": summary.output_tokens,
            "total_tokens": summary.input_tokens + summary.output_tokens,
            "confidence": summary.confidence,
        }
        for (scope, server, name), summary in groups.items()
    ]
    return sorted(rows, key=lambda row: (-row["total_tokens"], row["name"], row["server"]))


def _static_rows(rows: list[Row], wanted: Filter) -> list[Row]:
    """A plugin is the connector of its own commands, skills and subagents."""
    return [
        {**{key: row[key] for key in row if key not in _PATHS}, "server": row["plugin"] or ""}
        for row in rows
        if wanted.keeps(Key("", row["plugin"] or "", "", row["install_scope"] or "", "", row["name"]))
    ]
