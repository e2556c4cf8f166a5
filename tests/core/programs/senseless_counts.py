import agenthood

for searches in (10**12, 0):
    usage = {"input_tokens": searches or 10, "server_tool_use": {"web_search_requests": searches}}
    agenthood.record_usage({"model": "claude-sonnet-4-6", "usage": usage})
