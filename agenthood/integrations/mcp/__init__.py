"""Measure MCP servers: in process, or through a proxy. Both end in `meter.Meter`."""
