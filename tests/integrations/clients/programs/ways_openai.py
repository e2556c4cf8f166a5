import os

import httpx
import openai
from each_way import drain, each, entered, entered_async
from question import ASK

sync, other = openai.OpenAI(), openai.AsyncOpenAI()
chat, chat_async = sync.chat.completions, other.chat.completions
USAGE, INPUT = {**ASK, "stream_options": {"include_usage": True}}, {"model": "nova", "input": "hello"}
old = openai.OpenAI(http_client=httpx.Client()).chat.completions
azure = openai.AzureOpenAI(base_url=os.environ["OPENAI_BASE_URL"], api_version="1", api_key="none")
each(
    create=lambda: chat.create(**ASK),
    parse=lambda: chat.parse(**ASK),
    streamed=lambda: list(chat.create(**USAGE, stream=True)),
    helper=lambda: entered(chat.stream(**USAGE), list),
    raw=lambda: chat.with_raw_response.create(**ASK),
    raw_later=lambda: entered(chat.with_streaming_response.create(**ASK), lambda r: r.parse()),
    lines=lambda: entered(
        chat.with_streaming_response.create(**USAGE, stream=True), lambda r: list(r.iter_lines())
    ),
    responses=lambda: sync.responses.create(**INPUT),
    responses_parse=lambda: sync.responses.parse(**INPUT),
    responses_helper=lambda: entered(sync.responses.stream(**INPUT), list),
    async_create=lambda: chat_async.create(**ASK),
    async_streamed=lambda: drain(chat_async.create(**USAGE, stream=True)),
    async_helper=lambda: entered_async(other.responses.stream(**INPUT), drain),
    async_raw=lambda: chat_async.with_raw_response.create(**ASK),
    old_httpx=lambda: list(old.create(**USAGE, stream=True)),
    azure=lambda: azure.chat.completions.create(**ASK),
    module=lambda: openai.chat.completions.create(**ASK),
)
