import agenthood

for junk in (None, "text", {"usage": {"prompt_tokens": -1}}, {"object": "chat.completion.chunk"}):
    agenthood.record_usage(junk)
