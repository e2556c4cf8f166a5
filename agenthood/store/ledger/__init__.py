"""The ledger of metered runs: an append-only journal, ingested into SQLite."""
