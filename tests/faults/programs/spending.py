"""A model call and a tool, for the other programs here."""

import agenthood


def spend():  # a quarter of a cent
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 1000}})


size = agenthood.tool(len)
