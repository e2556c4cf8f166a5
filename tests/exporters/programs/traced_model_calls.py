"""Takes a collector's URL, the client, and the ways to call it."""

import asyncio
import sys

from own_tracer import install_tracer

ASK = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}
url, client, *ways = sys.argv[1:]
install_tracer(url)

if client == "anthropic":
    import anthropic
elif client == "langfuse":
    from langfuse.openai import openai
else:
    import openai
if client == "instrumented openai":
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()

for way in ways:
    if client == "anthropic":
        list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=way == "streamed"))
    elif way == "whole":
        openai.OpenAI().chat.completions.create(**ASK)
    elif way == "streamed":
        list(
            openai.OpenAI().chat.completions.create(
                **ASK, stream=True, stream_options={"include_usage": True}
            )
        )
    else:
        asyncio.run(openai.AsyncOpenAI().chat.completions.create(**ASK))
