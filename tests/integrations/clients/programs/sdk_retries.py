import anthropic
import openai
import pytest
from google import genai
from question import ASK

import agenthood

one, two = openai.OpenAI(), anthropic.Anthropic()
three = genai.Client(http_options={"retry_options": {"attempts": 2, "initial_delay": 0, "jitter": 0}})
calls = [
    lambda: one.chat.completions.create(**ASK),
    lambda: two.messages.create(**ASK, max_tokens=9),
    lambda: three.models.generate_content(model="nova", contents="hello"),
]
with agenthood.run("retried"):
    for call in calls:
        call()
with agenthood.run("failed"):
    for call in (*calls, lambda: three.interactions.create(model="nova", input="hello")):
        with pytest.raises(Exception, match="SECRET"):
            call()
