from agenthood.integrations.mcp import listener

listener.ESTIMATE_PAST = -1
listener.main("0", "docs", "", "", "binary", "")
