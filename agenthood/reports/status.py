"""Members at a glance, from the lifetime totals."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from sqlite3 import Connection

from agenthood import system
from agenthood.config import Config
from agenthood.model import NANO, Confidence, weakest
from agenthood.reports import metrics
from agenthood.reports.report import Report, Row
from agenthood.store.ingest import open_ledger
from agenthood_exporters.counters import Counters
from agenthood_exporters.schema import BUCKETS, OUTCOMES

NO_MEMBER = "(no member)"


def status(config: Config) -> Report:
    with open_ledger(config.home) as db:
        counters = metrics.lifetime_counters(db, config)
        runs = open_runs(db)
    models: defaultdict[str, Counter[str]] = defaultdict(Counter)
    tools: defaultdict[str, list[Row]] = defaultdict(list)
    for (member,), fields in counters.rows("run").items():
        runs[member].update(fields)
    for (member, *_), fields in counters.rows("model").items():
        models[member].update(fields)
    for (member, server, name), fields in counters.rows("tool").items():
        tools[member].append(_tool(name, server, fields))

    rows = [
        {
            "name": member or NO_MEMBER,
            **_figures(runs[member], models[member]),
            "tools": sorted(tools[member], key=lambda tool: (-tool["total_tokens"], tool["name"])),
        }
        for member in sorted({*runs, *models, *tools})
    ]
    all_runs, all_models = Counter[str](), Counter[str]()
    for total, parts in ((all_runs, runs), (all_models, models)):
        for part in parts.values():
            total.update(part)
    notes = metrics.notes(config, counters)
    if not rows:
        notes.append(f"nothing is recorded in {config.home} yet; try `agenthood run my-agent -- COMMAND`")
    return Report(rows, _figures(all_runs, all_models), {"budgets": _budgets(counters)}, notes)


def open_runs(db: Connection) -> defaultdict[str, Counter[str]]:
    """Runs with no end, by member: "running" while their process lives on this machine, else "unfinished"."""
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    query = "SELECT member, pid, machine FROM runs INDEXED BY runs_unfinished WHERE outcome IS NULL"
    for member, pid, machine in db.execute(query):
        alive = system.is_running(machine, pid)
        found[member]["running" if alive else "unfinished"] += 1
    return found


def _figures(runs: Counter[str], models: Counter[str]) -> Row:
    finished, decided = sum(runs[outcome] for outcome in OUTCOMES), runs["succeeded"] + runs["failed"]
    return {
        "calls": finished,
        "errors": runs["failed"],
        "runs": finished,
        **{state: runs[state] for state in (*OUTCOMES, "running", "unfinished")},
        "success_rate": runs["succeeded"] / decided if decided else None,
        "duration_ms_avg": runs["duration_us"] / (finished * 1000) if finished else None,
        "model_calls": models["calls"],
        **{f"{bucket}_tokens": models[bucket] for bucket in BUCKETS},
        "total_tokens": sum(models[bucket] for bucket in BUCKETS),
        "cost_usd": models["cost"] / NANO if "cost" in models else None,
        "unpriced_calls": models["unpriced"],
        "cost_complete": not models["unpriced"],
        "confidence": _confidence(models),
    }


def _tool(name: str, server: str, fields: Mapping[str, int]) -> Row:
    sent, received = fields.get("input", 0), fields.get("output", 0)
    return {
        "name": name,
        "server": server or None,
        "calls": fields.get("calls", 0),
        "errors": fields.get("errors", 0),
        "input_tokens": sent,
        "output_tokens": received,
        "total_tokens": sent + received,
        "carried_tokens": fields.get("carried"),
        "cost_usd": fields["cost"] / NANO if "cost" in fields else None,
        "confidence": _confidence(fields),
    }


def _budgets(counters: Counters) -> list[Row]:
    return [
        {
            "name": member or "(all)",
            "period": period,
            "limit_usd": round(fields["limit"] / NANO, 8),
            "cost_usd": fields["spent"] / NANO,
            "used": fields["spent"] / fields["limit"],
            "passed": fields["spent"] > fields["limit"],
        }
        for (member, period), fields in counters.rows("budget").items()
    ]


def _confidence(fields: Mapping[str, int]) -> Confidence | None:
    return weakest(level for level in Confidence if fields.get(level))
