"""The measuring wrapper for a host's hooks."""
