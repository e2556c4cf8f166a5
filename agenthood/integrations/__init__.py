"""Meter other software: HTTP clients, MCP, web servers and child programs."""
