"""Claude Desktop, which logs no token counts. Its local agent's transcripts are read as Claude Code's."""

from agenthood.hosts.settings.host import HostSettings


class Settings(HostSettings):
    """Its one file of MCP servers."""

    files = {"apps/Claude/claude_desktop_config.json": "mcpServers"}
