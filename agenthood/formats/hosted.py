"""Bedrock's InvokeModel and Vertex's rawPredict, whose bodies are in the format of the model's own family."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from agenthood.formats.anthropic.messages import Messages
from agenthood.formats.base import Format, Summary, names
from agenthood.formats.bedrock_converse import BedrockUsage, Converse
from agenthood.formats.billing import modifiers
from agenthood.formats.content import Draft, Message
from agenthood.formats.openai.chat import Chat
from agenthood.formats.values import field, items, text

_MESSAGES, _CHAT, _CONVERSE = Messages(), Chat(), Converse()
_METRICS = "amazon-bedrock-invocationMetrics"
_HEADERS = {
    "inputTokenCount": "x-amzn-bedrock-input-token-count",
    "outputTokenCount": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokenCount": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokenCount": "x-amzn-bedrock-cache-write-input-token-count",
}
_PROMPTS = ("messages", "prompt", "inputText", "message", "texts", "inputs")
_NOVA = ("output", "messageStart", "contentBlockStart", "contentBlockDelta", "messageStop", "metadata")
_OTHERS = names(
    "prompt_token_count generation_token_count inputTextTokenCount completionReason finish_reason"
)
_LISTS = ("results", "outputs", "generations")  # Titan's, Mistral's and Cohere's


class Hosted(Format):
    """Vertex's partner models. Each event goes to the format that its shape shows."""

    endpoints = {
        "POST /models/{model}:rawPredict": ("chat", "messages", "prompt"),
        "POST /models/{model}:streamRawPredict": ("chat", "messages", "prompt"),
    }
    history, system, tools = _PROMPTS, ("system", "preamble"), ("tools", "toolConfig")
    fields = (*_MESSAGES.fields, *_CHAT.fields, *_CONVERSE.fields, *_NOVA, *_LISTS, *_OTHERS, _METRICS)
    first_token = re.compile(
        b"|".join(each.first_token.pattern for each in (_MESSAGES, _CHAT, _CONVERSE))
        + rb'|"(generation|outputText)":\s*"[^"]'
    )

    def claims(self, response: object, usage: object) -> bool:
        return field(response, "generation_token_count", "inputTextTokenCount", _METRICS) is not None

    def take(self, summary: Summary, event: Any) -> None:
        if family := _family(event):
            family.take(summary, event)
        else:
            first = next(iter(items(event, *_LISTS)), event)
            summary.stop(field(first, "stop_reason", "completionReason", "finish_reason"))
            summary.fail(field(event, "error"))
            sent = field(event, "prompt_token_count", "inputTextTokenCount")
            if sent is not None and not summary.streamed:
                got = field(first, "generation_token_count", "tokenCount")
                summary.count({"inputTokens": sent, "outputTokens": got}, BedrockUsage)
        if metrics := field(event, _METRICS):
            summary.finished = True
            if not summary.iterations():
                summary.count(metrics, BedrockUsage)

    def write(self, draft: Draft, event: Any) -> None:
        if family := _family(event):
            family.write(draft, event)
        else:
            for each in items(event, *_LISTS) or [event]:
                draft.add(0, "text", text(each, "generation", "outputText", "text", "completion"))

    def message(self, entry: Any) -> Message:
        blocks = items(entry, "content")
        if field(entry, "tool_calls", "tool_call_id") or any(field(each, "image_url") for each in blocks):
            return _CHAT.message(entry)
        return (_CONVERSE if blocks and not field(blocks[0], "type") else _MESSAGES).message(entry)

    def definitions(self, tools: Any) -> Iterator[tuple[str, bytes]]:
        return (_CONVERSE if isinstance(tools, dict) else _MESSAGES).definitions(tools)


class InvokeModel(Hosted):
    """Bedrock's InvokeModel. Bedrock adds its own counts to a reply's headers and a stream's last chunk."""

    endpoints = {
        "POST /model/{model}/invoke": ("chat", *_PROMPTS, "taskType", "text_prompts", "inputImage", "images"),
        "POST /model/{model}/invoke-with-response-stream": ("chat", *_PROMPTS),
    }
    provider = "aws"

    def take(self, summary: Summary, event: Any) -> None:
        super().take(summary, event)
        if metadata := field(event, "ResponseMetadata"):  # boto3's response, whose body is left unread
            self.take_headers(summary, field(metadata, "HTTPHeaders") or {})

    def claims(self, response: object, usage: object) -> bool:
        headers = field(field(response, "ResponseMetadata"), "HTTPHeaders")
        return field(headers, _HEADERS["inputTokenCount"]) is not None or super().claims(response, usage)

    def take_headers(self, summary: Summary, headers: Mapping[str, str]) -> None:
        summary.name(headers.get("x-amzn-requestid") or "", "")
        summary.tier += modifiers(service_tier=headers.get("x-amzn-bedrock-service-tier"))
        if not summary.iterations():
            summary.count({name: headers.get(header) for name, header in _HEADERS.items()}, BedrockUsage)


def _family(event: Any) -> Format | None:
    if field(event, "choices") is not None or field(field(event, "usage"), "prompt_tokens") is not None:
        return _CHAT
    if text(event, "type").startswith(("message", "content_block")):
        return _MESSAGES
    return _CONVERSE if field(event, *_NOVA) is not None else None
