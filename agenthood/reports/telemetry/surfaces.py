"""All five surfaces on one board: what ran, beside what is on disk. The two are never summed."""

import os

from agenthood.config import Config
from agenthood.hosts.settings.install import installed
from agenthood.reports.footprint import report as footprint
from agenthood.reports.report import Report, Row
from agenthood.reports.telemetry.report import Selection
from agenthood.store.figures import Sums
from agenthood.store.ledger.opening import open_ledger

_SUMMED = ("calls", "errors", "unmeasured", "input_tokens", "output_tokens", "total_tokens")
_PATHS = ("path", "resources")


def surface_board(config: Config, wanted: Selection, static: Report | None = None) -> Report:
    """`static` is a footprint that is at hand already. A static row has no time, so a period leaves it in."""
    with open_ledger(config.home) as db:
        calls, definitions, hooks = (
            wanted.sums(db, scope, "server", "tool", "seen_by") for scope in ("call", "tool_defs", "hook")
        )
    # Where an agent and a server may have seen the same calls, this board has the servers' view.
    view = max((names[2] for names in (*calls, *definitions)), default="")
    ran = [_row("server", names, sums) for names, sums in calls.items() if names[2] == view]
    ran += [_row("hook", names, sums) for names, sums in hooks.items()]
    ran.sort(key=lambda row: (-row["total_tokens"], row["name"], row["server"]))
    static = static or footprint.footprint()
    sizes = _static_rows(static.rows, wanted)
    totals = {
        "runtime": footprint.totals(ran, _SUMMED),
        "static": footprint.totals(sizes, footprint.SUMMED),
        "definition_tokens": sum(
            sums.total_tokens for names, sums in definitions.items() if names[2] == view
        ),
    }
    notes = [*static.notes]
    if unmeasured := sum(row["unmeasured"] for row in ran):
        notes.append(f"{unmeasured:,} calls lack a size, so the runtime total is a lower bound")
    if not ran and (wanted.query.since > 1 or wanted.query.where or wanted.scope):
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


def _row(surface: str, names: tuple[str, ...], sums: Sums) -> Row:
    server, name, _ = names
    return {
        "name": name,
        "surface": surface,
        "kind": "runtime",
        "server": server,
        "calls": sums.calls,
        "errors": sums.failed,
        "unmeasured": sums.unmeasured,
        "input_tokens": sums.input_tokens,
        "output_tokens": sums.output_tokens,
        "total_tokens": sums.total_tokens,
        "confidence": sums.confidence,
    }


def _static_rows(rows: list[Row], wanted: Selection) -> list[Row]:
    """A plugin is the connector of its own commands, skills and subagents."""
    kept = []
    for row in () if wanted.scope else rows:
        keys = {"server": row["plugin"], "install_scope": row["install_scope"], "tool": row["name"]}
        if all((keys.get(key) or "") in values for key, values in wanted.query.where.items()):
            kept.append(
                {**{key: row[key] for key in row if key not in _PATHS}, "server": row["plugin"] or ""}
            )
    return kept
