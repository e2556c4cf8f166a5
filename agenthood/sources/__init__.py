"""Where steps come from. Each source only turns what it sees into steps."""
