"""The local record: an append-only journal, folded into SQLite."""
