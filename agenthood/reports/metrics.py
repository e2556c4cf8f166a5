"""The counters behind a snapshot, and where export is set to go."""

import os
from sqlite3 import Connection

from agenthood.config import Config
from agenthood.config.settings import PROMETHEUS_PORT
from agenthood.measure import calibration
from agenthood.reports import unimported
from agenthood.reports.report import Report, counted
from agenthood.store import totals
from agenthood.store.ingest import open_ledger
from agenthood_exporters.counters import MAX_ROWS, OTHER, Counters


def lifetime_counters(db: Connection, config: Config) -> Counters:
    counters = totals.read(db)
    if config.budgets.each():
        totals.add_budgets(counters, config.budgets, totals.read_spent(db, totals.period_starts()))
    return counters


def snapshot(config: Config) -> Counters:
    with open_ledger(config.home) as db:
        counters = lifetime_counters(db, config)
    if config.metrics_export.host_usage:
        from agenthood.reports.usage_metrics import add_host_usage

        add_host_usage(counters, config)
    return counters


def as_report(counters: Counters) -> Report:
    from agenthood_exporters.prometheus import Snapshot

    samples = [sample for family in Snapshot(counters).collect() for sample in family.samples]
    rows = [{"name": sample.name, "labels": sample.labels, "value": sample.value} for sample in samples]
    return Report(rows, {"series": len(rows)})


def listen_address(config: Config) -> tuple[str, int]:
    """A StatsD address is where to send, not where to listen."""
    export = config.metrics_export
    host, port = (None, None) if export.type == "statsd" else (export.host, export.port)
    return host or "127.0.0.1", port or PROMETHEUS_PORT


def describe_export(config: Config) -> list[str]:
    from agenthood_exporters.datagrams import find_target, malformed_variables

    export = config.metrics_export
    if export.type == "statsd":
        lines = [f"export: statsd ({export.flavor}) to {find_target(export.host, export.port, os.environ)}"]
        lines += [f"{name} is ignored: {fix}" for name, fix in malformed_variables(os.environ).items()]
    elif export.type == "prometheus":
        lines = ["export: prometheus, served by `agenthood metrics` on {}:{}".format(*listen_address(config))]
    else:
        lines = [f"export: none; set metricsExport.type in {config.file}"]
    return lines


def notes(config: Config, counters: Counters) -> list[str]:
    """What an operator should know before trusting the figures."""
    found = []
    if not config.telemetry.enabled:
        found.append(
            f"telemetry is off ({config.origins.get('telemetry.enabled', config.file)}): nothing is recorded"
        )
    unpriced = sorted(
        {"/".join(labels[1:]) for labels, row in counters.rows("model").items() if row.get("unpriced")}
    )
    if unpriced:
        named = ", ".join(unpriced[:10]) + (", ..." if len(unpriced) > 10 else "")
        found.append(
            f'cost is incomplete: no price is known for {named}; add it under "prices" in {config.file}'
        )
    if any(len(rows) > MAX_ROWS for rows in counters.families.values()):
        found.append(f'metrics keep {MAX_ROWS:,} label sets of a kind; later ones are added up as "{OTHER}"')
    if faults := sum(row["count"] for row in counters.rows("fault").values()):
        found.append(f"{counted(faults, 'telemetry error')} so far; run `agenthood doctor`")
    return found + unimported.notes(config) + calibration.describe()
