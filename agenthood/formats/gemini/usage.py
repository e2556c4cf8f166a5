"""Gemini's usage object, which Vertex and the logs of Gemini CLI and Qwen Code also carry."""

from typing import Any

from msgspec import Struct

from agenthood.formats.billing import Counts, Iteration, differs, modifiers, units
from agenthood.formats.values import Count, word
from agenthood.records import Usage


class Modality(Struct, rename="camel", gc=False):
    """The tokens of one kind. Interactions call the count `tokens`."""

    modality: Any = None
    token_count: Count = None
    tokens: Count = None


Modalities = list[Modality] | None


class GeminiUsage(Counts, rename="camel", gc=False):
    """The prompt figure has the cache in it. Thoughts and the prompts of tools are reported apart."""

    prompt_token_count: Count = None
    cached_content_token_count: Count = None
    tool_use_prompt_token_count: Count = None
    candidates_token_count: Count = None
    response_token_count: Count = None  # the Live API's name for it
    thoughts_token_count: Count = None
    total_token_count: Count = None
    prompt_tokens_details: Modalities = None
    prompt_token_details: Modalities = None  # its name for embeddings
    cache_tokens_details: Modalities = None
    tool_use_prompt_tokens_details: Modalities = None
    candidates_tokens_details: Modalities = None
    service_tier: Any = None
    traffic_type: Any = None

    def billed(self, model: str = "") -> list[Iteration]:
        read, thoughts = self.cached_content_token_count or 0, self.thoughts_token_count or 0
        fresh = max((self.prompt_token_count or 0) - read, 0) + (self.tool_use_prompt_token_count or 0)
        output = self.candidates_token_count or self.response_token_count or 0
        if self.total_token_count != fresh + read + output or thoughts > output:  # else they are inside it
            output += thoughts
        if self.thoughts_token_count is None and self.prompt_token_count:  # they may show only in the total
            thoughts = max((self.total_token_count or 0) - fresh - read - output, 0)
            output += thoughts
        extras: dict[str, int] = {}
        for unit, details in (
            ("input_{}_tokens", self.prompt_tokens_details or self.prompt_token_details),
            ("input_{}_tokens", self.tool_use_prompt_tokens_details),
            ("cache_{}_read_tokens", self.cache_tokens_details),
            ("output_{}_tokens", self.candidates_tokens_details),
        ):
            for each in details or ():
                kind = word(each.modality).lower().replace("document", "image")  # pages are billed as images
                if kind in ("audio", "image", "video"):
                    name = unit.format(kind)
                    extras[name] = extras.get(name, 0) + (each.token_count or each.tokens or 0)
        name = word(self.service_tier).lower().removeprefix("service_tier_")
        traffic = word(self.traffic_type).lower()
        special = traffic.startswith(("on_demand_", "provisioned"))
        tier = modifiers(service_tier=traffic.removeprefix("on_demand_") if special else name)
        usage = Usage(fresh, read, 0, output, 0, thoughts, units(**extras), tier)
        mismatched = differs(usage, self.total_token_count)
        return [Iteration(model, usage, None, mismatched)] if fresh or read or output else []
