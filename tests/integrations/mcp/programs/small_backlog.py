from agenthood.integrations.mcp import feed, stdio

feed.MAX_UNSENT = 10**5
stdio.serve(feed.Options("docs"), ["cat"])
