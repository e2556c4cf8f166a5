"""Coding agents: their logs and where their settings are."""
