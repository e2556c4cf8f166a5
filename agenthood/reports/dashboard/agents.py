"""The page's figures from the ledger: the same reports as in a terminal, for one range."""

from sqlite3 import Connection

from agenthood.reports import status
from agenthood.reports.dashboard.ranges import Range
from agenthood.reports.dashboard.tables import SPEND, table, timeline
from agenthood.reports.report import Row, counted
from agenthood.reports.telemetry import report as telemetry
from agenthood.reports.turns import read_turn_board
from agenthood.store.ledger import query as ask

FAILING = 0.1  # the share of failures from which a member, a tool or a model stands out
_RUNS = ("runs", "failed", "unfinished", "success_rate", "duration_ms_avg")
_CALLS = (
    "seen_by",
    "calls",
    "errors",
    "unmeasured",
    "p95_ms",
    "total_tokens",
    "carried_tokens",
    "cost_usd",
    "confidence",
)


def view(db: Connection, span: Range) -> Row:
    """What the user's own agents cost, and what went wrong."""
    query = span.query
    members, models = (status.table(db, query, by) for by in ("member", "model"))
    tools, servers = (telemetry.board(db, by, telemetry.select(query)) for by in ("tool", "mcp"))
    hooks, turns = (
        telemetry.board(db, "tool", telemetry.select(query, scope="hook")),
        read_turn_board(db, query),
    )
    labels = {name: status.table(db, query, name).rows for name in ask.label_names(db)}
    problems = [
        *_failing("Member", members.rows, "failed", "runs", "run"),
        *(_unfinished(row) for row in members.rows if row["unfinished"]),
        *_failing("Tool", tools.rows, "errors", "calls", "call"),
        *_failing("Hook", hooks.rows, "errors", "calls", "call"),
        *_failing("Model", models.rows, "model_errors", "model_calls", "call"),
        *unpriced(models.rows),
        *_other_gaps(db, query),
    ]
    return {
        "totals": members.totals,
        "spend": timeline(ask.sums(db, "model", query, span.unit, "member"), span, status.NO_MEMBER),
        "members": table(members.rows, *_RUNS, *SPEND),
        "models": table(models.rows, "model_calls", *SPEND),
        "labels": [[name, table(rows, "runs", *SPEND)] for name, rows in labels.items() if rows],
        "tools": table(tools.rows, "server", *_CALLS),
        "servers": table(servers.rows if any(row["server"] for row in tools.rows) else [], *_CALLS),
        "hooks": table(hooks.rows, "server", *_CALLS),
        "turns": table(turns.rows, "model", "calls", "total_tokens"),
        "problems": problems,
    }


def problem(kind: str, name: str, text: str, serious: bool = True) -> Row:
    """One line under "What is wrong"."""
    return {"kind": kind, "name": name, "text": text, "serious": serious}


def unpriced(models: list[Row]) -> list[Row]:
    """A problem for each model whose cost is unknown."""
    text = '{} with no known price, so left out of every cost; add it under "prices" in config.json'
    return [
        problem("Model", row["name"], text.format(counted(row["unpriced_calls"], "call")), serious=False)
        for row in models
        if row["unpriced_calls"]
    ]


def _failing(kind: str, rows: list[Row], failed: str, of: str, noun: str) -> list[Row]:
    bad = [row for row in rows if row[failed] and row[failed] >= FAILING * row[of]]
    return [
        problem(kind, _full_name(row), f"{row[failed]:,} of {counted(row[of], noun)} failed")
        for row in sorted(bad, key=lambda row: (-row[failed] / row[of], -row[failed]))
    ]


def _full_name(row: Row) -> str:
    return "/".join(filter(None, (row.get("server"), row["name"])))


def _unfinished(row: Row) -> Row:
    return problem("Member", row["name"], f"{counted(row['unfinished'], 'run')} started and never finished")


def _other_gaps(db: Connection, query: ask.Query) -> list[Row]:
    found = [
        problem("Client", name, "its model calls cannot be metered, so every total is incomplete")
        for (name,) in ask.sums(db, "unseen", query, "tool")
    ]
    if faults := ask.total(db, "fault", ask.Query(query.since, query.until)).calls:
        text = f"{counted(faults, 'error')} swallowed or data dropped; run agenthood doctor"
        found.append(problem("Telemetry", "agenthood", text, serious=False))
    return found
