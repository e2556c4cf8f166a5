"""An agent on the Anthropic SDK. It knows nothing of agenthood:

agenthood run forecaster -- python examples/anthropic_agent.py [--stream]
"""

import os
import sys

from anthropic import Anthropic

MODEL = os.environ.get("MODEL", "claude-haiku-4-5")
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"name": "get_weather", "input_schema": CITY}]


def get_weather(city):
    return f"It is 18 degrees and dry in {city}."


def ask(client, messages):
    request = {"model": MODEL, "messages": messages, "tools": TOOLS, "max_tokens": 1024}
    if "--stream" not in sys.argv:
        return client.messages.create(**request)
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def main():
    client = Anthropic()
    messages = [{"role": "user", "content": "What is the weather in Lisbon?"}]
    while (message := ask(client, messages)).stop_reason == "tool_use":
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": get_weather(**block.input)}
            for block in message.content
            if block.type == "tool_use"
        ]
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
    print("".join(block.text for block in message.content if block.type == "text"))


if __name__ == "__main__":
    main()
