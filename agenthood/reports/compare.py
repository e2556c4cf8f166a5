"""Did a change make an agent dearer? Its runs on two sides, per member, with their spread and causes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import NamedTuple

from agenthood.config import Config
from agenthood.conversation.conversation import UNLOGGED
from agenthood.conversation.prompt import Source, name_of
from agenthood.records import NANO
from agenthood.reports import explain_runs
from agenthood.reports.report import Report, Row, counted
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs as stored
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query
from agenthood.store.ledger.runs import StoredRun

# Student's t for 95%, two-sided, from each number of degrees of freedom on.
_T = {
    60: 2.00,
    30: 2.04,
    20: 2.09,
    15: 2.13,
    10: 2.23,
    8: 2.31,
    6: 2.45,
    5: 2.57,
    4: 2.78,
    3: 3.18,
    2: 4.30,
    1: 12.71,
}
_NAMED_PART = 0.05  # of all that moved, from which a cause is named


class Side(NamedTuple):
    """Some runs of one ledger, and what the user called them."""

    name: str
    config: Config
    query: Query


@dataclass
class _Runs:
    """One member's runs on one side, each with its nested runs' spend."""

    runs: list[StoredRun]
    causes: Counter[Source]
    outermost: list[StoredRun]
    cache_losses: int = 0


def compare(base: Side, new: Side, max_increase: float | None = None) -> Report:
    """A row for each member. With a limit, `totals.passed` and `failures` are the gate's verdict."""
    sides = _load(base), _load(new)
    rows = []
    for member in {*sides[0], *sides[1]}:
        before, after = (side[member] for side in sides)
        row: Row = {"name": member, **_difference(before.runs, after.runs), "causes": _causes(before, after)}
        for key, side in (("base", before), ("new", after)):
            row[key]["cache_loss_usd"] = side.cache_losses / len(side.runs) / NANO if side.runs else None
        rows.append({**row, "nested": not (before.outermost or after.outermost)})
    rows.sort(key=lambda row: (-(row["change_usd"] or 0), row["name"]))
    outermost = [[run for each in side.values() for run in each.outermost] for side in sides]
    report = Report(rows, _difference(*outermost), {"base": base.name, "new": new.name})
    problems = list(_missing(rows, base, new, outermost))
    if max_increase is None:
        report.notes = problems
    else:
        report.extra["failures"] = failures = problems + list(_increases(rows, max_increase))
        report.totals |= {"max_increase": max_increase, "passed": not failures}
    return report


def _load(side: Side) -> defaultdict[str, _Runs]:
    """A run that is still going has only a part of its cost, and is left out."""
    members = defaultdict[str, _Runs](lambda: _Runs([], Counter(), []))
    with open_ledger(side.config.home, side.config.metrics_export.labels) as db:
        ask.check_keys(db, side.name, side.query.where, stored.KEYS)
        chosen = {run.id: run for run in stored.find(db, side.query) if run.outcome != "running"}
        if not chosen:
            return members
        first, last = (
            min(run.ts for run in chosen.values()),
            max(max(run.ts, run.last_ts) for run in chosen.values()),
        )
        period = Query(max(first - 60_000, 1), last + 1)
        parents = {run.id: run.parent for run in stored.find(db, period)}
        around = {
            run: [chosen[each] for each in _outwards(run, parents) if each in chosen] for run in parents
        }
        inside = replace(period, where={"run": tuple(run for run, owners in around.items() if owners)})
        shares = explain_runs.shares(db, inside, "run")
        losses = ask.sums(db, "cache_loss", inside, "run")
    for (lost,), sums in losses.items():
        for owner in around[lost]:
            members[owner.member].cache_losses += sums.cost
    for (spender,), source, sums in shares:
        for owner in around[spender]:
            members[owner.member].causes[source] += sums.cost
    for run in chosen.values():
        members[run.member].runs.append(run)
        if len(around[run.id]) == 1:
            members[run.member].outermost.append(run)
    for each in members.values():
        each.causes[UNLOGGED] += max(sum(run.cost or 0 for run in each.runs) - each.causes.total(), 0)
    return members


def _outwards(run: str, parents: dict[str, str]) -> Iterator[str]:
    for _ in range(stored.MAX_DEPTH):
        yield run
        if not (run := parents.get(run, "")):
            return


def _figures(runs: list[StoredRun]) -> Row:
    """Means per run."""
    costs = [(run.cost or 0) / NANO for run in runs]
    outcomes = Counter(run.outcome for run in runs)
    decided, unpriced = outcomes["succeeded"] + outcomes["failed"], sum(run.unpriced for run in runs)
    known = runs and not (unpriced and all(run.cost is None for run in runs))
    return {
        "runs": len(runs),
        "cost_usd": fmean(costs) if known else None,
        "cost_usd_stdev": stdev(costs) if known and len(runs) > 1 else None,
        "total_tokens": fmean(run.total_tokens for run in runs) if runs else None,
        "model_calls": fmean(run.model_calls for run in runs) if runs else None,
        "success_rate": outcomes["succeeded"] / decided if decided else None,
        "unpriced_calls": unpriced,
        "unseen_calls": sum(run.unseen for run in runs),
    }


def _difference(before: list[StoredRun], after: list[StoredRun]) -> Row:
    base, new = _figures(before), _figures(after)
    row = {"base": base, "new": new, "cost_usd": new["cost_usd"], "change_usd": None, "change": None}
    row |= {"margin_usd": None, "verdict": "unknown"}
    if any(
        each["cost_usd"] is None or each["unpriced_calls"] or each["unseen_calls"] for each in (base, new)
    ):
        return row
    change, margin = round(new["cost_usd"] - base["cost_usd"], 12), _margin(base, new)
    if not change:
        verdict = "same"
    elif margin is None:
        verdict = "too few runs"
    else:
        verdict = "within noise" if abs(change) <= margin else "dearer" if change > 0 else "cheaper"
    ratio = change / base["cost_usd"] if base["cost_usd"] else None if change else 0.0
    return {**row, "change_usd": change, "change": ratio, "margin_usd": margin, "verdict": verdict}


def _margin(*sides: Row) -> float | None:
    """Half the width of Welch's 95% interval for the difference of two means."""
    if any(side["runs"] < 2 for side in sides):
        return None
    variances = [side["cost_usd_stdev"] ** 2 / side["runs"] for side in sides]
    if not (whole := sum(variances)):
        return 0.0
    freedom = 1 / sum(
        (each / whole) ** 2 / (side["runs"] - 1) for each, side in zip(variances, sides, strict=True)
    )
    return next(t for least, t in _T.items() if freedom + 1e-9 >= least) * math.sqrt(whole)


def _causes(before: _Runs, after: _Runs) -> list[Row]:
    """What each cause cost per run on both sides, the largest difference first."""
    if not (before.runs and after.runs):
        return []
    means = {
        source: [side.causes[source] / len(side.runs) / NANO for side in (before, after)]
        for source in sorted({*before.causes, *after.causes})
    }
    moved = sum(abs(new - base) for base, new in means.values())
    return [
        {"name": name_of(source), "kind": source[0], "server": source[2] or None}
        | {"base_usd": base, "new_usd": new, "change_usd": new - base}
        for source, (base, new) in sorted(means.items(), key=lambda each: -abs(each[1][1] - each[1][0]))
        if abs(new - base) > max(moved * _NAMED_PART, 1 / NANO)
    ]


def _missing(rows: list[Row], base: Side, new: Side, outermost: list[list[StoredRun]]) -> Iterator[str]:
    """Why the figures cannot be trusted to show an increase."""
    for key, side, runs in zip(("base", "new"), (base, new), outermost, strict=True):
        if not any(run.model_calls for run in runs):
            what = "model request" if runs else "finished run"
            yield f"no data: {side.name} has no {what} in {side.config.home}"
            continue
        for row in rows:
            own, other = row[key], row["new" if key == "base" else "base"]
            has, inside = f"{row['name']} has", f"in {side.name}"
            if calls := own["unpriced_calls"]:
                hint = f'add it under "prices" in {side.config.file}'
                yield f"{has} {counted(calls, 'call')} with no price {inside}; {hint}"
            if calls := own["unseen_calls"]:
                yield f"{has} {counted(calls, 'call')} that could not be metered {inside}"
            if other["model_calls"] and not own["model_calls"] and not row["nested"]:
                yield f"no data: {has} no {'model request' if own['runs'] else 'run'} {inside}"


def _increases(rows: list[Row], limit: float) -> Iterator[str]:
    for row in rows:
        change = row["change"]
        if (row["change_usd"] or 0) > 0 and (change is None or change > limit + 1e-9):
            doubt = "" if row["verdict"] == "dearer" else f" ({row['verdict']}; more runs would tell)"
            more = "something, where it cost nothing," if change is None else f"{change:.1%} more"
            yield f"{row['name']} costs {more} per run; the limit is {limit * 100:g}%{doubt}"
