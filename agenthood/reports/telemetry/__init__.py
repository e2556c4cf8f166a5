"""What MCP servers, tools and hooks cost."""
