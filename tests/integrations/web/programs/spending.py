"""A model call, and bodies that make one for each piece."""

import agenthood


def spend():
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 7, "completion_tokens": 1}})
    return "x"


def pieces():
    yield spend()
    yield spend()


async def async_pieces():
    for piece in pieces():
        yield piece
