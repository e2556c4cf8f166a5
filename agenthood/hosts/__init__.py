"""Coding agents: the registry of them, and their settings and extensions."""
