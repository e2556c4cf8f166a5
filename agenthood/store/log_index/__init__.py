"""The index of coding agents' own logs."""
