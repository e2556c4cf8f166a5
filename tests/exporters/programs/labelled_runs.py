import agenthood

reply = {"model": "gpt-4o", "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
with agenthood.run("outer", labels={"tenant": "acme"}):
    agenthood.record_usage(reply)
    with agenthood.run("inner"):
        agenthood.record_usage(reply)
        agenthood.tool(len)("x")
