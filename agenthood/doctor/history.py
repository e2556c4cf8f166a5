"""What the ledger says of the recent past. A problem that has stopped is a note, so doctor can pass again."""

from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection

from agenthood.config import Config
from agenthood.doctor.finding import Finding
from agenthood.formats.usage import Usage
from agenthood.measure.prices import PriceBook
from agenthood.model import now_ms
from agenthood.reports.report import counted
from agenthood.reports.status import open_runs
from agenthood.store import totals

DAY_MS = 86_400_000
MAX_LISTED = 10
_DEBUG = "run your program with AGENTHOOD_DEBUG=1 to see the cause"
# By place and error, else by place.
_FIXES: dict[str | tuple[str, str], str] = {
    "config": "mend the config of the program that ran; it fell back to defaults",
    "ledger": "check the free space and permissions of the home",
    ("ledger", "TornLine"): "a full disk or a crash cut a write short; check the free space of the home",
    "statsd": "check that the StatsD server is up and keeps up; the ledger still has these counts",
    ("statsd", "UnresolvedHost"): "correct metricsExport.host or DD_AGENT_HOST for the program that ran",
    "spans": "check that the collector is up and keeps up; the ledger still has these calls",
    "calibration": "check the key and address that calibration uses, or unset AGENTHOOD_CALIBRATE",
    ("mcp", "TrafficDropped"): "messages came faster than they could be measured; give the machine more CPU",
    ("hook", "NoUsage"): "a host's model event had no usage; `agenthood usage report` reads it from the logs",
    "measure": f"`agenthood telemetry coverage` names the tools; {_DEBUG}",
    ("record_usage", "NoUsage"): "pass record_usage a whole response, or a stream's chunk that has the usage",
}


def check_activity(db: Connection, _: Config) -> Iterator[Finding]:
    tables = ("runs", "calls", "model_calls")
    if last := max(db.execute(f"SELECT max(ts) FROM {table}").fetchone()[0] or 0 for table in tables):
        yield Finding("ok", f"the last event was {_age(last)}")
    elif totals.read(db).families.keys() - {"fault"}:
        yield Finding("note", "there are totals, but no event in detail: it was pruned or imported")
    else:
        yield Finding("note", "nothing is recorded yet; try `agenthood run my-agent -- COMMAND`")


def check_prices(db: Connection, config: Config) -> Iterator[Finding]:
    unpriced = Counter[tuple[str, ...]]()
    for labels, fields in totals.read(db, "model").rows("model").items():
        unpriced[labels[1:]] += fields.get("unpriced", 0)
    book = PriceBook(config.prices)
    unpriced = +unpriced
    unknown = Counter(
        {
            name: calls
            for name, calls in unpriced.items()
            if not book.rates(name[0], name[1], Usage(), now_ms())
        }
    )
    for (provider, model), calls in unknown.most_common(MAX_LISTED):
        yield Finding(
            "fail",
            f"{provider}/{model} has no price, so cost and budgets leave out {counted(calls, 'call')}",
            f'add "prices": {{"{model}": {{"input": 3, "output": 15}}}} to config.json, '
            "with its own US dollars per million tokens",
        )
    if len(unknown) > MAX_LISTED:
        yield Finding("note", f"{counted(len(unknown) - MAX_LISTED, 'more model')} without a price")
    if mended := unpriced.total() - unknown.total():
        yield Finding(
            "note", f"cost leaves out {counted(mended, 'earlier call')} to models that have a price now"
        )
    if not unpriced:
        yield Finding("ok", "no model call lacks a price")


def check_faults(db: Connection, _: Config) -> Iterator[Finding]:
    recent = db.execute(
        "SELECT place, error, sum(count), max(ts) FROM faults WHERE ts >= ? GROUP BY 1, 2 ORDER BY 3 DESC",
        [now_ms() - DAY_MS],
    ).fetchall()
    for place, error, count, last in recent:
        fix = _FIXES.get((place, error)) or _FIXES.get(place, _DEBUG)
        times = counted(count, "time")
        yield Finding("fail", f"{error} in {place}, {times} in a day, last {_age(last)}", fix)
    ever = sum(fields["count"] for fields in totals.read(db, "fault").rows("fault").values())
    if older := ever - sum(count for _, _, count, _ in recent):
        yield Finding("note", f"{counted(older, 'error')} swallowed more than a day ago")
    if not ever:
        yield Finding("ok", "none was swallowed")


def check_runs(db: Connection, _: Config) -> Iterator[Finding]:
    unfinished = +Counter({member: runs["unfinished"] for member, runs in open_runs(db).items()})
    if unfinished:
        named = ", ".join(f"{member} ({count:,})" for member, count in unfinished.most_common(MAX_LISTED))
        yield Finding(
            "warn",
            f"{counted(unfinished.total(), 'run')} started and never finished: {named}",
            "look for kill -9, out-of-memory kills and short grace periods; `agenthood prune` drops old ones",
        )
    else:
        yield Finding("ok", "none is unfinished")


def _age(ts: int) -> str:
    seconds = (now_ms() - ts) // 1000
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(seconds // size, unit)} ago"
    return "under a minute ago"
