"""Anthropic's Messages, which Bedrock, Vertex and Claude Code's logs also carry."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from agenthood.formats import content
from agenthood.formats.base import Format, Summary, names
from agenthood.formats.billing import Counts, Iteration, Tier, modifiers, nano
from agenthood.formats.content import Draft, Message, Piece, prose
from agenthood.formats.values import Amount, Count, field, items, text
from agenthood.model import Usage

_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
_ANSWERS = ("message", "fallback_message")


class _CacheWrites(Struct, gc=False):
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None


class _Details(Struct, gc=False):
    web_search_requests: Count = None
    thinking_tokens: Count = None


class _Tokens(Counts, gc=False):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _CacheWrites | None = None

    def buckets(self, reasoning: int = 0, extras: tuple[tuple[str, int], ...] = (), tier: Tier = ()) -> Usage:
        """The input figure leaves the cache out."""
        write, hour, output = self.cache_creation_input_tokens or 0, 0, self.output_tokens or 0
        if split := self.cache_creation:
            hour = split.ephemeral_1h_input_tokens or 0
            write = max(write, hour + (split.ephemeral_5m_input_tokens or 0))
        read = self.cache_read_input_tokens or 0
        return Usage(self.input_tokens or 0, read, write, output, hour, min(reasoning, output), extras, tier)


class _Pass(_Tokens, gc=False):
    type: str | None = None
    model: str | None = None


class AnthropicUsage(_Tokens, gc=False):
    """The top-level figures leave out compactions, advisors and a model that declined."""

    iterations: list[_Pass] | None = None
    output_tokens_details: _Details | None = None
    server_tool_use: _Details | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    cost: Amount = None  # OpenRouter

    def billed(self, model: str = "") -> list[Iteration]:
        """Each iteration under its own model. Searches and thinking go with the one that answered."""
        tier: Tier = ()
        if self.service_tier not in _PLAIN or self.speed not in _PLAIN or self.inference_geo not in _PLAIN:
            tier = modifiers(
                service_tier=self.service_tier, speed=self.speed, inference_geo=self.inference_geo
            )
        searches = self.server_tool_use.web_search_requests if self.server_tool_use else 0
        extras = (("web_searches", searches),) if searches else ()
        thinking = self.output_tokens_details and self.output_tokens_details.thinking_tokens
        answer: _Tokens = self
        others = self.iterations or []
        if others and (answers := [each for each in others if each.type in _ANSWERS]):
            last = answers[-1]
            others = [each for each in others if each is not last]
            if len(answers) > 1:
                answer = last
            if last.model and (last.type == "fallback_message" or not model):
                model = last.model
        billed = [Iteration(model, answer.buckets(thinking or 0, extras, tier), nano(self.cost))]
        for each in others:
            # An advisor runs at its usual speed.
            own = (
                tuple(pair for pair in tier if pair[0] != "speed") if each.type == "advisor_message" else tier
            )
            billed.append(Iteration(each.model or model, each.buckets(tier=own)))
        return billed


_PLAIN = frozenset((None, "", "standard", "global", "not_available"))


class Messages(Format):
    """A stream has the input's counts in its first event, and the output's in its last but one."""

    endpoints = {
        "POST /v1/messages": ("chat", "model messages"),
        "POST /v1/complete": ("chat", "model prompt max_tokens_to_sample"),
    }
    history, system, earlier = ("messages", "prompt"), ("system",), ("thread",)
    fields = names("type message id model usage stop_reason stop_details delta content content_block error")
    last_event = (b'"message_stop"',)
    first_token = re.compile(rb'content_block_delta|tool_use"\s*[,}]|"completion":')
    midway = b'"fallback"'

    def claims(self, response: object, usage: object) -> bool:
        return field(usage, "input_tokens", "output_tokens") is not None

    def take(self, summary: Summary, event: Any) -> None:
        kind = field(event, "type")
        if kind == "content_block_start":
            _take_fallback(summary, field(event, "content_block"))
        elif kind == "message_stop":
            summary.finished = True
        elif kind not in ("content_block_delta", "content_block_stop"):
            if kind == "message_start":
                event, summary.finished = field(event, "message"), False
            summary.name(text(event, "id"), text(event, "model"))
            summary.count(field(event, "usage"), AnthropicUsage)
            if isinstance(summary.counts, AnthropicUsage) and summary.counts.iterations:
                for block in items(event, "content"):
                    _take_fallback(summary, block)
            end = field(event, "delta") or event
            summary.stop(reason := field(end, "stop_reason"))
            if reason == "refusal" and field(field(end, "stop_details"), "category") not in _BILLED_REFUSALS:
                summary.waived += (summary.model,)
            summary.fail(field(event, "error"))
            summary.finished = True if kind == "message_delta" else summary.finished

    def write(self, draft: Draft, event: Any) -> None:
        position, delta = event.get("index"), event.get("delta")
        if said := field(event, "content", "content_block"):
            draft.start(position, self.blocks(said))
        draft.add(position, "text", text(delta, "text", "partial_json", "content") or event.get("completion"))
        draft.add(position, "thinking", text(delta, "thinking"))

    def message(self, entry: Any) -> Message:
        if not isinstance(entry, dict):
            return super().message(entry)
        return Message(content.role_of(entry.get("role")), tuple(self.blocks(entry.get("content"))))

    def block(self, block: dict[str, Any]) -> Iterable[Piece]:
        kind, said = text(block, "type"), block.get("content")
        if kind in ("tool_use", "mcp_tool_use"):
            name, server = text(block, "name"), text(block, "server_name")
            return [content.call(text(block, "id"), name, block.get("input"), server)]
        if kind in ("tool_result", "mcp_tool_result"):
            return [
                content.result(text(block, "tool_use_id"), "", said, self.blocks(said), block.get("is_error"))
            ]
        if kind in ("thinking", "redacted_thinking"):
            return [Piece("thinking", text(block, "thinking"))]
        if kind == "compaction":
            return [Piece("summary", text(block, "content"))]
        if kind == "image":
            return [content.image(block)]
        if kind in ("document", "search_result") or kind.endswith("_tool_result"):
            return [content.attachment(block)]
        if kind == "server_tool_use":
            return [Piece("text", content.call("", "", block.get("input")).content)]
        return prose(block.get("text")) if kind else ()


def _take_fallback(summary: Summary, block: object) -> None:
    if field(block, "type") == "fallback":
        summary.name("", text(field(block, "to"), "model"))
        if field(field(block, "trigger"), "category") not in _BILLED_REFUSALS:
            summary.waived += (text(field(block, "from", "from_"), "model"),)
