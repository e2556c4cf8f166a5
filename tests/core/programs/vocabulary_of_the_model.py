import agenthood

echo = agenthood.tool(lambda *words: "日本語のテキスト")
with agenthood.run("a"):
    echo("x")
    agenthood.record_usage({"model": "gpt-4", "usage": {"prompt_tokens": 1}})
    echo("x")
