"""Print the usage that is read from four SDKs' objects, made from the replies on stdin."""

import json
import sys

from cohere import V2ChatResponse
from groq.types.chat import ChatCompletion
from mistralai.client.models import ChatCompletionResponse
from ollama import ChatResponse

from agenthood.formats.registry import summarize
from agenthood.guard import take_faults

kinds = V2ChatResponse, ChatResponse, ChatCompletionResponse, ChatCompletion
for kind, wire in zip(kinds, json.load(sys.stdin), strict=True):
    print(*summarize(kind.model_validate(wire))[1].iterations()[0].usage[:4], *take_faults())
