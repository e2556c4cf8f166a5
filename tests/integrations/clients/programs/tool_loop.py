"""An agent's loop, whose one tool always gives the same result."""

import openai
from question import HELLO

TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("poll", "unused")]
client = openai.OpenAI(max_retries=0)


def step(history, result="pending"):
    message = client.chat.completions.create(model="nova", messages=history, tools=TOOLS).choices[0].message
    results = [{"role": "tool", "tool_call_id": c.id, "content": result} for c in message.tool_calls or ()]
    return [*history, message.to_dict(), *results]


def talk(edit=lambda history: history, result="pending"):
    history = HELLO
    while (history := step(edit(history), result))[-1]["role"] == "tool":
        pass
    return history
