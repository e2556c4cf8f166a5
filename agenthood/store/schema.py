"""The tables of `ledger.db`, format version 1. A detail table's columns are its event's fields."""

from agenthood.store.database import Layout

SPEND_SLOT_MS = 15 * 60_000  # every time zone's midnight falls on a quarter hour

LEDGER = Layout(
    "ledger.db",
    1,
    """
    -- Lifetime counters. Their number is bounded, and `prune` leaves them alone.
    CREATE TABLE totals (
        family TEXT, labels TEXT, fields TEXT NOT NULL, PRIMARY KEY (family, labels)
    ) WITHOUT ROWID;
    CREATE TABLE spend (
        slot INTEGER, member TEXT, calls INTEGER, tokens INTEGER, cost INTEGER, unpriced INTEGER,
        estimated INTEGER, PRIMARY KEY (slot, member)
    ) WITHOUT ROWID;

    -- Detail.
    CREATE TABLE runs (
        ts INTEGER, id TEXT PRIMARY KEY, member TEXT, outcome TEXT, duration_us INTEGER, error TEXT,
        parent TEXT, pid INTEGER, machine TEXT
    ) WITHOUT ROWID;
    CREATE INDEX runs_by_time ON runs (ts);
    CREATE INDEX runs_unfinished ON runs (member) WHERE outcome IS NULL;
    CREATE TABLE calls (
        ts INTEGER, name TEXT, scope TEXT, member TEXT, run TEXT, server TEXT, outcome TEXT, error TEXT,
        duration_us INTEGER, input_bytes INTEGER, output_bytes INTEGER, input_tokens INTEGER,
        output_tokens INTEGER, confidence TEXT, project TEXT, session TEXT, host TEXT, consumer TEXT,
        consumer_source TEXT, install_scope TEXT, launch TEXT
    );
    CREATE INDEX calls_by_time ON calls (ts);
    CREATE TABLE model_calls (
        ts INTEGER, provider TEXT, model TEXT, scope TEXT, member TEXT, run TEXT, input_tokens INTEGER,
        cache_read_tokens INTEGER, cache_write_tokens INTEGER, output_tokens INTEGER, cost INTEGER,
        confidence TEXT, partial INTEGER, error TEXT, duration_us INTEGER, project TEXT, session TEXT,
        host TEXT
    );
    CREATE INDEX model_calls_by_time ON model_calls (ts);
    CREATE TABLE shares (
        ts INTEGER, name TEXT, member TEXT, server TEXT, carried_tokens INTEGER, cost INTEGER
    );
    CREATE TABLE faults (ts INTEGER, place TEXT, error TEXT, count INTEGER);

    -- `calls`, summed per period, for reports.
    CREATE TABLE rollups (
        dimension TEXT, period INTEGER, start INTEGER, scope TEXT, server TEXT, host TEXT,
        install_scope TEXT, launch TEXT, name TEXT, summary BLOB NOT NULL,
        PRIMARY KEY (dimension, period, start, scope, server, host, install_scope, launch, name)
    ) WITHOUT ROWID;

    -- What has been taken in already, so that nothing is taken twice.
    CREATE TABLE folded (name TEXT UNIQUE);
    CREATE TABLE imported (key BLOB PRIMARY KEY, state TEXT) WITHOUT ROWID
    """,
)
