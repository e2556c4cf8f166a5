"""Read and edit a coding agent's settings, to wrap its MCP servers and hooks."""
