"""Where the money went, and what would save some."""
