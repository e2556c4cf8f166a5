"""What an operator should know before trusting the ledger's figures."""

from sqlite3 import Connection

from agenthood.config import Config
from agenthood.measure.tokens import calibration
from agenthood.reports import unimported
from agenthood.reports.report import counted, listed, no_price_note
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.query import Query


def of_ledger(db: Connection, config: Config, query: Query) -> list[str]:
    """Sentences for stderr, about a period."""
    found = []
    if not config.telemetry.enabled:
        origin = config.origins.get("telemetry.enabled", config.file)
        found.append(f"telemetry is off ({origin}): nothing is recorded")
    found += incomplete(db, config, query)
    if faults := ask.total(db, "fault", Query()).calls:
        found.append(f"{counted(faults, 'telemetry error')} so far; run `agenthood doctor`")
    return found + unimported.notes(config) + calibration.describe()


def incomplete(db: Connection, config: Config, query: Query) -> list[str]:
    """Why a total may lack some of the spend."""
    found = []
    if ask.total(db, "model", query).unpriced:
        models = ask.sums(db, "model", query, "provider", "model")
        unpriced = sorted("/".join(names) for names, sums in models.items() if sums.unpriced)
        found.append(no_price_note(unpriced, config.file))
    if ask.total(db, "unseen", query).calls:
        named = listed(sorted(name for (name,) in ask.sums(db, "unseen", query, "tool")))
        found.append(
            f"totals are incomplete: model calls through {named} cannot be metered; "
            "pass their responses to agenthood.record_usage"
        )
    return found
