import sys

from fastmcp.client.transports import StdioTransport
from mcp_target import stdio, target
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

tools = MCPToolset(target if isinstance(target, str) else StdioTransport(**stdio, keep_alive=False))
Agent("openai-chat:nova", toolsets=[tools.prefixed("my") if sys.argv[2:] else tools]).run_sync("Go")
