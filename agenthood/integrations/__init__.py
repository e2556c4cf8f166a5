"""Adapters for model SDKs, MCP, hooks and child programs."""
