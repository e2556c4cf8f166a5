"""Runs, model spend, tools and budgets, by member or by any other key."""

from collections import Counter, defaultdict
from dataclasses import replace
from sqlite3 import Connection

from agenthood.config import Config
from agenthood.reports import budgets, caveats
from agenthood.reports.report import NONE, Report, Row, by_cost, dollars_of, spend
from agenthood.store.calendar import SLOT_MS, UNITS, name_of
from agenthood.store.figures import KEYS, LABEL, MODEL_KEYS, NOTHING, Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs as stored
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query

NO_MEMBER, PRUNED = "(no member)", "(pruned)"


def status(config: Config, query: Query = Query(), by: str = "member") -> Report:  # noqa: B008
    """One row for each value of a key. Spend is under the innermost run, so that rows add up."""
    with open_ledger(config.home, config.metrics_export.labels) as db:
        ask.check_keys(db, "--by", [by], (*MODEL_KEYS, *UNITS))
        ask.check_keys(db, "--where", query.where, MODEL_KEYS)
        report = table(db, query, by)
        report.extra["budgets"] = budgets.rows(db, config)
        report.notes = caveats.of_ledger(db, config, query)
        if any(ask.lacks_pruned(db, scope, query, by) for scope in ("model", "run")):
            report.notes.append(
                "pruned history is left out: it is kept by one label at a time, with no other key"
            )
        if not report.rows and (ask.time_span(db) or query != Query()):
            report.notes.append("nothing matches; try a longer --since, or no --where")
        elif not report.rows:
            report.notes.append(
                f"nothing is recorded in {config.home} yet; try `agenthood run my-agent -- COMMAND`"
            )
    return report


def table(db: Connection, query: Query, by: str) -> Report:
    """The rows and totals of `status`: days, weeks and months in order, and all else the dearest first."""
    models, unseen = (ask.sums(db, scope, query, by) for scope in ("model", "unseen"))
    with_runs = has_runs(db, by, *query.where)
    runs = ask.sums(db, "run", query, by) if with_runs else {}
    endless = _without_end(db, query, by) if with_runs else {}
    tools = _tools(db, query) if by == "member" and with_runs else {}
    any_member = replace(query, where={key: query.where[key] for key in query.where if key != "member"})
    nested = ask.sums(db, "model", any_member, "owner") if by == "member" else {}
    blank = NO_MEMBER if by == "member" else PRUNED if by in UNITS else NONE
    rows, nobody = [], Counter[str]()
    for key in {*runs, *models, *unseen, *endless, *tools}:
        own = models.get(key, NOTHING)
        row = _figures(runs.get(key, NOTHING), endless.get(key, nobody), own, unseen.get(key, NOTHING).calls)
        rows.append({"name": key[0] or blank, **row})
        if by == "member":
            whole = nested.get(key, NOTHING) if key[0] else NOTHING
            rows[-1].update(nested_cost_usd=dollars_of(max(whole, own, key=_cost)), tools=tools.get(key, []))
    lost = sum(each.calls for each in unseen.values())
    totals = _figures(Sums.of(runs.values()), sum(endless.values(), nobody), Sums.of(models.values()), lost)
    for row in () if with_runs else (*rows, totals):  # what `--sort calls` and `errors` go by
        row.update(calls=row["model_calls"], errors=row["model_errors"])
    return Report(sorted(rows, key=lambda row: row["name"]) if by in UNITS else by_cost(rows), totals)


def has_runs(db: Connection, *keys: str) -> bool:
    """Whether runs can be told apart by these keys: a run has a member, a time and labels, but no model."""
    return all(key == "member" or ask.resolve(db, key) not in KEYS for key in keys)


def _cost(sums: Sums) -> int:
    return sums.cost


def _figures(runs: Sums, endless: Counter[str], models: Sums, unseen: int) -> Row:
    succeeded = runs.succeeded
    return {
        "calls": runs.calls,
        "errors": runs.failed,
        "runs": runs.calls,
        "succeeded": succeeded,
        "failed": runs.failed,
        "parked": runs.parked,
        "cancelled": runs.cancelled,
        "running": endless.get("running", 0),
        "unfinished": endless.get("unfinished", 0),
        "success_rate": succeeded / (succeeded + runs.failed) if succeeded + runs.failed else None,
        "duration_ms_avg": runs.duration_us / (runs.calls * 1000) if runs.calls else None,
        "model_calls": models.calls,
        "model_errors": models.failed,
        **spend(models, unseen),
    }


def _without_end(db: Connection, query: Query, by: str) -> dict[tuple[str, ...], Counter[str]]:
    found: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for run in stored.without_end(db, query):
        if by in UNITS:
            name = name_of(by, run.ts // SLOT_MS, query.zone)
        else:
            name = run.member if by == "member" else run.labels.get(by.removeprefix(LABEL), "")
        found[name,][run.outcome] += 1
    return dict(found)


def _tools(db: Connection, query: Query) -> dict[tuple[str, ...], list[Row]]:
    """Each member's tools. A tool's share of the cost is in the agent's view of it."""
    keys = "member", "server", "tool", "seen_by"
    calls = ask.sums(db, "call", query, *keys)
    shares = ask.sums(db, "share", query.narrowed(cause="tool"), *keys[:3])
    found = defaultdict(list)
    for member, server, name, view in {*calls, *((*key, "agent") for key in shares)}:
        sums = calls.get((member, server, name, view), NOTHING)
        share = shares.get((member, server, name)) if view == "agent" else None
        found[member,].append(
            {
                "name": name,
                "server": server or None,
                "seen_by": view,
                "calls": sums.calls,
                "errors": sums.failed,
                "input_tokens": sums.input_tokens,
                "output_tokens": sums.output_tokens,
                "total_tokens": sums.total_tokens,
                "carried_tokens": share and share.carried_tokens,
                "cost_usd": share and dollars_of(share),
                "confidence": sums.confidence,
            }
        )
    return {key: by_cost(rows) for key, rows in found.items()}
