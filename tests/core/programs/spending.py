"""A model call and a tool, for the other programs here."""

import agenthood


def spend(model="gpt-4o"):  # a quarter of a cent
    agenthood.record_usage({"model": model, "usage": {"prompt_tokens": 1000}})


echo = agenthood.tool(name="echo")(lambda: "x")
