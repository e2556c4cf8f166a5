"""Each format's address and bodies, and the shortest way from a body to its reading."""

import json

from agenthood.formats.routes import route
from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer, as_frame, as_line, as_sse

ASK = {"model": "nova", "messages": [{"role": "user", "content": "hi"}], "input": "hi", "contents": []}
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.amazon.nova-pro-v1%3A0"
CHAT, RESPONSES = "https://api.openai.com/v1/chat/completions", "https://api.openai.com/v1/responses"
MESSAGES = "https://api.anthropic.com/v1/messages"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent"
# Each format's URL, writer and framing, and the prompt size that it reports for an `Answer`.
FORMATS = {
    "chat": (CHAT, formats.chat, as_sse, 1000),
    "responses": (RESPONSES, formats.responses, as_sse, 1000),
    "messages": (MESSAGES, formats.messages, as_sse, 1000),
    "gemini": (GEMINI, formats.gemini, as_sse, 1000),
    "interactions": ("https://x.googleapis.com/v1beta/interactions", formats.interactions, as_sse, 1000),
    "converse": (f"{BEDROCK}/converse", formats.converse, as_frame, 1000),
    "invoke": (f"{BEDROCK}/invoke", formats.messages, as_frame, 1000),
    "vertex": ("https://x.googleapis.com/v1/models/claude:rawPredict", formats.messages, as_sse, 1000),
    "cohere": ("https://api.cohere.com/v2/chat", formats.cohere, as_sse, 100),
    "ollama": ("http://localhost:11434/api/chat", formats.ollama, as_line, 100),
}


def written(name, **answer):
    """An answer's whole reply and its events, as dicts."""
    return FORMATS[name][1](
        Answer(id="id-1", model="nova", **answer), {"stream_options": {"include_usage": 1}}
    )


def pieces(name, streamed, **answer):
    whole, events = written(name, **answer)
    return list(map(FORMATS[name][2], events)) if streamed else [json.dumps(whole).encode()]


def request(url, body=ASK):
    return route("POST", url).request(json.dumps(body).encode())


def reply(url, body, headers=None, ask=ASK):
    """`body` is a document, or pieces of bytes, each of which arrives at its index."""
    found = request(url, ask).reply(headers)
    for at, piece in enumerate([json.dumps(body).encode()] if isinstance(body, dict) else body):
        found.feed(piece, at)
    return found
