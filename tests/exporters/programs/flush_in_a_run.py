import agenthood

with agenthood.run("m"):
    agenthood.record_usage(
        {"model": "gpt-4o-mini", "usage": {"prompt_tokens": 999_996, "completion_tokens": 1}}
    )
    agenthood.flush()
