"""Programs on real clients, as their users write them. None of them knows of agenthood.

Each function yields its ways to call a model. Running this package with `python -m` runs them.
"""

import os

WAYS = SYNC, SYNC_STREAM, ASYNC, ASYNC_STREAM = "Sync", "Sync stream", "Async", "Async stream"
QUESTION = "Weather in Lisbon?"
HELLO = [{"role": "user", "content": QUESTION}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "The weather.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
WEATHER = "It is 18 degrees."


def get_weather(city: str) -> str:
    """The weather."""
    return WEATHER


def url():
    return os.environ["ANTHROPIC_BASE_URL"]


async def drain(stream):
    """Read an async stream, or one that is yet to be awaited, to its end."""
    return [each async for each in (stream if hasattr(stream, "__aiter__") else await stream)]


def after_the_tool(call):
    """The history of a chat in OpenAI's style, once the tool has answered."""
    function = {"name": call.function.name, "arguments": call.function.arguments}
    asked = {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}
    return [*HELLO, asked, {"role": "tool", "tool_call_id": call.id, "content": WEATHER}]
