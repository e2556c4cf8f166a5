import sys

import anthropic
import openai
from google import genai

import agenthood

if sys.argv[1] == "on":
    agenthood.instrument()
ask = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}
google = genai.Client()
for stream in (
    openai.OpenAI().chat.completions.create(**ask, stream=True),
    anthropic.Anthropic().messages.create(**ask, max_tokens=9, stream=True),
    google.models.generate_content_stream(model="nova", contents="hello"),
):
    print(type(stream), [chunk.model_dump(exclude={"sdk_http_response"}) for chunk in stream])
