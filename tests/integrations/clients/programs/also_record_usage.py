import json

import anthropic
import openai
from google import genai
from langchain_openai import ChatOpenAI
from question import ASK

import agenthood

chat, messages = openai.OpenAI().chat.completions, anthropic.Anthropic().messages
google = genai.Client()


def twice():
    response = chat.create(**ASK)
    yield response
    agenthood.flush()
    yield response.model_dump()


def final():
    with messages.stream(**ASK, max_tokens=9) as stream:
        yield stream.get_final_message()


ways = {
    "both": twice,
    "usage": lambda: [chat.create(**ASK).usage],
    "raw": lambda: [json.loads(chat.with_raw_response.create(**ASK).text)],
    "chunks": lambda: chat.create(**ASK, stream=True, stream_options={"include_usage": True}),
    "final": final,
    "delta": lambda: (
        e for e in messages.create(**ASK, max_tokens=9, stream=True) if e.type == "message_delta"
    ),
    "gemini": lambda: [google.models.generate_content(model="nova", contents="hi").model_dump()],
    "cumulative": lambda: list(google.models.generate_content_stream(model="nova", contents="hi")),
    "langchain": lambda: [ChatOpenAI(model="nova").invoke("hi")],
}
for member, way in ways.items():
    with agenthood.run(member):
        for response in way():
            agenthood.record_usage(response)
print(*ways)
