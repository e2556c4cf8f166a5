"""The local record: an append-only journal, ingested into SQLite."""
