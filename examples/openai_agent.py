"""An agent on the plain OpenAI SDK. It knows nothing of agenthood:

agenthood run forecaster -- python examples/openai_agent.py [--stream]
"""

import json
import os
import sys

from openai import OpenAI

MODEL = os.environ.get("MODEL", "gpt-5-mini")
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]


def get_weather(city):
    return f"It is 18 degrees and dry in {city}."


def ask(client, messages):
    request = {"model": MODEL, "messages": messages, "tools": TOOLS, "max_completion_tokens": 1024}
    if "--stream" not in sys.argv:
        return client.chat.completions.create(**request).choices[0].message
    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        return stream.until_done().current_completion_snapshot.choices[0].message


def main():
    client = OpenAI()
    messages = [{"role": "user", "content": "What is the weather in Lisbon?"}]
    while (message := ask(client, messages)).tool_calls:
        messages.append(message)
        for call in message.tool_calls:
            result = get_weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print(message.content)


if __name__ == "__main__":
    main()
