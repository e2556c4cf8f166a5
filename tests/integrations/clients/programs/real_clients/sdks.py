"""Providers' own SDKs, and LiteLLM. The synchronous call of each goes through one round with a tool."""

import json
from functools import partial

from tests.integrations.clients.programs.real_clients import (
    ASYNC,
    ASYNC_STREAM,
    FUNCTION,
    HELLO,
    QUESTION,
    SCHEMA,
    SYNC,
    SYNC_STREAM,
    TOOLS,
    WEATHER,
    after_the_tool,
    drain,
    get_weather,
    url,
)

CLAUDE, BEDROCK_CLAUDE = "claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0"


def _chat(create, create_async, stream, stream_async):
    def with_a_tool():
        reply = create(messages=HELLO, tools=TOOLS)
        message = reply.choices[0].message if hasattr(reply, "choices") else reply.message
        create(messages=after_the_tool(message.tool_calls[0]), tools=TOOLS)

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(stream(messages=HELLO))
    yield ASYNC, lambda: create_async(messages=HELLO)
    yield ASYNC_STREAM, lambda: drain(stream_async(messages=HELLO))


def _with(options, *functions):
    return [partial(function, **options) for function in functions]


def openai():
    from openai import AsyncOpenAI, OpenAI

    ways = _with({"model": "gpt-5"}, OpenAI().chat.completions.create, AsyncOpenAI().chat.completions.create)
    return _streaming(ways, usage=True)


def _streaming(ways, usage=False):
    options = {"stream": True, **({"stream_options": {"include_usage": True}} if usage else {})}
    return _chat(*ways, *_with(options, *ways))


def openai_responses():
    from openai import AsyncOpenAI, OpenAI

    create, create_async = _with(
        {"model": "gpt-5"}, OpenAI().responses.create, AsyncOpenAI().responses.create
    )

    def with_a_tool():
        first = create(input=QUESTION, tools=(tools := [{"type": "function", **FUNCTION}]))
        result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": WEATHER}
        create(input=[result], tools=tools, previous_response_id=first.id)

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(create(input=QUESTION, stream=True))
    yield ASYNC, lambda: create_async(input=QUESTION)
    yield ASYNC_STREAM, lambda: drain(create_async(input=QUESTION, stream=True))


def anthropic():
    from anthropic import Anthropic, AsyncAnthropic

    options = {"model": CLAUDE, "max_tokens": 9}
    create, create_async = _with(options, Anthropic().messages.create, AsyncAnthropic().messages.create)

    def with_a_tool():
        first = create(messages=HELLO, tools=(tools := [{"name": "get_weather", "input_schema": SCHEMA}]))
        result = {"type": "tool_result", "tool_use_id": first.content[0].id, "content": WEATHER}
        later = [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
        create(messages=HELLO + later, tools=tools)

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(create(messages=HELLO, stream=True))
    yield ASYNC, lambda: create_async(messages=HELLO)
    yield ASYNC_STREAM, lambda: drain(create_async(messages=HELLO, stream=True))


def google_genai():
    from google import genai

    client, ask = genai.Client(), {"model": "gemini-2.5-flash", "contents": QUESTION}
    yield SYNC, lambda: client.models.generate_content(**ask, config={"tools": [get_weather]})
    yield SYNC_STREAM, lambda: list(client.models.generate_content_stream(**ask))
    yield ASYNC, lambda: client.aio.models.generate_content(**ask)
    yield ASYNC_STREAM, lambda: drain(client.aio.models.generate_content_stream(**ask))


def google_interactions():
    from google import genai

    client = genai.Client()
    ways = client.interactions.create, client.aio.interactions.create
    create, create_async = _with({"model": "gemini-2.5-flash"}, *ways)

    def with_a_tool():
        first = create(input=QUESTION, tools=[{"type": "function", **FUNCTION}])
        result = {"type": "function_result", "call_id": first.steps[0]["id"], "result": WEATHER}
        create(input=[result], previous_interaction_id=first.id)

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(create(input=QUESTION, stream=True))
    yield ASYNC, lambda: create_async(input=QUESTION)
    yield ASYNC_STREAM, lambda: drain(create_async(input=QUESTION, stream=True))


def _litellm(model, path):
    import litellm

    options = {"model": model, "api_base": url() + path}
    return _streaming(_with(options, litellm.completion, litellm.acompletion), usage=True)


litellm_openai = partial(_litellm, "openai/gpt-4o", "/v1")
litellm_anthropic = partial(_litellm, f"anthropic/{CLAUDE}", "")
litellm_gemini = partial(_litellm, "gemini/gemini-2.5-flash", "/v1beta")


def groq():
    from groq import AsyncGroq, Groq

    ways = (client(base_url=url()).chat.completions.create for client in (Groq, AsyncGroq))
    return _streaming(_with({"model": "llama-3.3-70b-versatile"}, *ways))


def mistralai():
    from mistralai.client import Mistral

    chat = Mistral(api_key="not-a-key", server_url=url()).chat
    ways = chat.complete, chat.complete_async, chat.stream, chat.stream_async
    return _chat(*_with({"model": "mistral-large-latest"}, *ways))


def cohere():
    from cohere import AsyncClientV2, ClientV2

    sync, other = (client(api_key="not-a-key", base_url=url()) for client in (ClientV2, AsyncClientV2))
    ways = sync.chat, other.chat, sync.chat_stream, other.chat_stream
    return _chat(*_with({"model": "command-a-03-2025"}, *ways))


def ollama():
    from ollama import AsyncClient, Client

    chat, chat_async = _with({"model": "llama3.2"}, Client(url()).chat, AsyncClient(url()).chat)

    def with_a_tool():
        first = chat(messages=HELLO, tools=[get_weather])
        result = {"role": "tool", "tool_name": "get_weather", "content": WEATHER}
        chat(messages=[*HELLO, first.message, result], tools=[get_weather])

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(chat(messages=HELLO, stream=True))
    yield ASYNC, lambda: chat_async(messages=HELLO)
    yield ASYNC_STREAM, lambda: drain(chat_async(messages=HELLO, stream=True))


async def _on_aiobotocore(method, key, **request):
    from aiobotocore.session import get_session

    async with get_session().create_client("bedrock-runtime") as client:
        reply = await getattr(client, method)(**request)
        if key:
            await (reply[key].read() if method == "invoke_model" else drain(reply[key]))


def boto3_converse():
    import boto3

    client, hello = boto3.client("bedrock-runtime"), [{"role": "user", "content": [{"text": QUESTION}]}]
    ask = {"modelId": BEDROCK_CLAUDE, "messages": hello}

    def with_a_tool():
        tools = {"tools": [{"toolSpec": {"name": "get_weather", "inputSchema": {"json": SCHEMA}}}]}
        asked = client.converse(**ask, toolConfig=tools)["output"]["message"]
        result = {"toolUseId": asked["content"][0]["toolUse"]["toolUseId"], "content": [{"text": WEATHER}]}
        history = [*hello, asked, {"role": "user", "content": [{"toolResult": result}]}]
        client.converse(modelId=BEDROCK_CLAUDE, messages=history, toolConfig=tools)

    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(client.converse_stream(**ask)["stream"])
    yield ASYNC, lambda: _on_aiobotocore("converse", "", **ask)
    yield ASYNC_STREAM, lambda: _on_aiobotocore("converse_stream", "stream", **ask)


def boto3_invoke():
    import boto3

    def ask(messages=HELLO, **more):
        body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": messages, **more}
        return {"modelId": BEDROCK_CLAUDE, "body": json.dumps(body)}

    def with_a_tool():
        tools = [{"name": "get_weather", "input_schema": SCHEMA}]
        asked = json.load(client.invoke_model(**ask(tools=tools))["body"])["content"]
        result = {"type": "tool_result", "tool_use_id": asked[0]["id"], "content": WEATHER}
        later = [{"role": "assistant", "content": asked}, {"role": "user", "content": [result]}]
        client.invoke_model(**ask(HELLO + later, tools=tools))["body"].read()

    client = boto3.client("bedrock-runtime")
    yield SYNC, with_a_tool
    yield SYNC_STREAM, lambda: list(client.invoke_model_with_response_stream(**ask())["body"])
    yield ASYNC, lambda: _on_aiobotocore("invoke_model", "body", **ask())
    yield ASYNC_STREAM, lambda: _on_aiobotocore("invoke_model_with_response_stream", "body", **ask())
