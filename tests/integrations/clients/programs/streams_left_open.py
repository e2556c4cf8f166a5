import os

import anthropic
import openai
from google import genai
from question import ASK

import agenthood

client, claude, google = openai.OpenAI(), anthropic.Anthropic().messages, genai.Client()


def until(is_last, stream):
    kept.append(events := iter(stream))
    next(filter(is_last, events))
    print(run.total_tokens, flush=True)


kept = []
with agenthood.run("open") as run:
    until(lambda chunk: chunk.usage, client.chat.completions.create(**ASK, stream=True))
    stream = client.responses.create(model="nova", input="hi", stream=True)
    until(lambda event: event.type == "response.completed", stream)
    until(lambda event: event.type == "message_stop", claude.create(**ASK, max_tokens=9, stream=True))
    stream = google.models.generate_content_stream(model="nova", contents="hi")
    until(lambda chunk: chunk.candidates[0].finish_reason, stream)
stream = claude.create(**ASK, max_tokens=9, stream=True)
until(lambda event: event.type == "content_block_delta", stream)
os._exit(0)
