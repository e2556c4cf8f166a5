"""What a run and the runs inside it spent."""

from typing import Any

from agenthood.model import NANO, Confidence
from agenthood.store.ingest import open_ledger

_QUERY = """
    WITH RECURSIVE since AS MATERIALIZED (SELECT id, parent FROM runs WHERE ts >= :start),
        inside (id) AS (VALUES (:run) UNION SELECT since.id FROM since JOIN inside ON parent = inside.id)
    SELECT count(*), total(tokens), sum(cost), total(cost IS NULL AND tokens > 0), total(estimated)
    FROM (
        SELECT input_tokens + cache_read_tokens + cache_write_tokens + output_tokens AS tokens, cost,
            confidence != :native AS estimated
        FROM model_calls WHERE ts >= :start AND scope = 'call' AND run IN inside
    )
"""


def spending(home: str, run: str) -> dict[str, Any]:
    with open_ledger(home) as db:
        (start,) = db.execute("SELECT coalesce(min(ts), 0) FROM runs WHERE id = ?", [run]).fetchone()
        values = {"run": run, "start": start, "native": Confidence.NATIVE.value}
        calls, tokens, cost, unpriced, estimated = db.execute(_QUERY, values).fetchone()
    return {
        "calls": calls,
        "total_tokens": int(tokens),
        "cost_usd": None if cost is None else cost / NANO,
        "unpriced_calls": int(unpriced),
        "estimated_calls": int(estimated),
    }
