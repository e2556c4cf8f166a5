"""OpenAI's usage object, in every API of its own and as compatible servers extend it."""

from math import ceil

from msgspec import Struct

from agenthood.formats.billing import Counts, Iteration, differs, modifiers, nano, units
from agenthood.formats.values import Amount, Count
from agenthood.records import Usage


class _Cached(Struct, gc=False):
    audio_tokens: Count = None
    image_tokens: Count = None
    cached_image_tokens: Count = None
    ttl_12h_tokens: Count = None


class _Details(Struct, gc=False):
    cached_tokens: Count = None
    cached_tokens_details: _Cached | None = None
    cache_write_tokens: Count = None
    cache_write_tokens_details: _Cached | None = None
    reasoning_tokens: Count = None
    audio_tokens: Count = None
    image_tokens: Count = None
    video_tokens: Count = None
    cache_read_input_tokens: Count = None  # Perplexity
    cache_creation_input_tokens: Count = None  # Alibaba
    cache_creation_tokens: Count = None  # LiteLLM
    cache_read: Count = None  # this and the rest are LangChain's
    cache_creation: Count = None
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None
    reasoning: Count = None
    audio: Count = None


class _Cost(Struct, gc=False):
    total_cost: Amount = None  # Perplexity
    upstream_inference_cost: Amount = None  # OpenRouter


class _Tools(Struct, gc=False):
    web_search_requests: Count = None


_NO_DETAILS, _NOT_CACHED = _Details(), _Cached()


class OpenAIUsage(Counts, gc=False):
    """The input figure has the cache in it, and the output figure the reasoning."""

    prompt_tokens: Count = None
    completion_tokens: Count = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    input_tokens: Count = None
    output_tokens: Count = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    input_token_details: _Details | None = None  # Realtime, transcriptions and LangChain
    output_token_details: _Details | None = None
    total_tokens: Count = None
    seconds: Amount = None  # of transcribed audio
    cached_tokens: Count = None
    cached_tokens_details: _Cached | None = None
    service_tier: str | None = None
    cache_read_tokens: Count = None  # pydantic-ai
    cache_write_tokens: Count = None
    prompt_cache_hit_tokens: Count = None  # DeepSeek
    cache_read_input_tokens: Count = None  # gateways to Claude
    cache_creation_input_tokens: Count = None
    server_tool_use: _Tools | None = None
    prompt_audio_seconds: Amount = None  # Mistral
    pages_processed: Count = None
    num_cached_tokens: Count = None
    prompt_token_details: _Details | None = None
    reasoning_tokens: Count = None  # Perplexity
    citation_tokens: Count = None
    num_search_queries: Count = None
    cost: Amount | _Cost = None
    cost_details: _Cost | None = None
    is_byok: bool | None = None
    estimated_cost: Amount = None  # DeepInfra
    cost_in_usd_ticks: float | None = None  # xAI

    def billed(self, model: str = "") -> list[Iteration]:
        sent = (
            self.prompt_tokens_details
            or self.input_tokens_details
            or self.input_token_details
            or self.prompt_token_details
            or _NO_DETAILS
        )
        got = (
            self.completion_tokens_details
            or self.output_tokens_details
            or self.output_token_details
            or _NO_DETAILS
        )
        hour = sent.ephemeral_1h_input_tokens or 0
        reasoning = got.reasoning_tokens or got.reasoning or self.reasoning_tokens or 0
        (fresh, read, write, output), mismatched = self._buckets(*self._cached(sent), reasoning, model)
        cached = sent.cached_tokens_details or self.cached_tokens_details or _NOT_CACHED
        seconds = ceil(self.seconds or self.prompt_audio_seconds or 0)
        extras = units(
            input_audio_tokens=sent.audio_tokens or sent.audio,
            input_image_tokens=sent.image_tokens,
            input_video_tokens=sent.video_tokens,
            cache_audio_read_tokens=cached.audio_tokens,
            cache_image_read_tokens=cached.image_tokens or cached.cached_image_tokens,
            cache_write_12h_tokens=(sent.cache_write_tokens_details or _NOT_CACHED).ttl_12h_tokens,
            output_audio_tokens=got.audio_tokens or got.audio,
            output_image_tokens=got.image_tokens,
            output_citation_tokens=self.citation_tokens,
            audio_seconds=seconds,
            input_audio_seconds=seconds,
            input_document_pages=self.pages_processed,
            web_searches=self.server_tool_use.web_search_requests
            if self.server_tool_use
            else self.num_search_queries,
        )
        tier = modifiers(service_tier=self.service_tier) if self.service_tier else ()
        usage = Usage(fresh, read, write, output, min(hour, write), min(reasoning, output), extras, tier)
        charge = self._charge()
        counted = usage.prompt or output or extras or charge
        return [Iteration(model, usage, charge, mismatched)] if counted else []

    def _cached(self, sent: _Details) -> tuple[int, int]:
        """The tokens read from the cache and written to it, wherever this server states them."""
        read = sent.cached_tokens or self.cache_read_tokens or sent.cache_read or sent.cache_read_input_tokens
        read = read or self.prompt_cache_hit_tokens or self.cached_tokens or self.cache_read_input_tokens
        write = sent.cache_write_tokens or sent.cache_creation or self.cache_creation_input_tokens
        write = write or sent.cache_creation_input_tokens or sent.cache_creation_tokens or 0
        by_life = (sent.ephemeral_1h_input_tokens or 0) + (sent.ephemeral_5m_input_tokens or 0)
        return read or self.num_cached_tokens or 0, max(write, self.cache_write_tokens or 0, by_life)

    def _buckets(self, read: int, write: int, reasoning: int, model: str) -> tuple[tuple[int, ...], bool]:
        """The four buckets, and whether they are in doubt. Servers differ in what each figure includes."""
        prompt, total = self.prompt_tokens or self.input_tokens or 0, self.total_tokens or 0
        output, cache = self.completion_tokens or self.output_tokens or 0, read + write
        if not prompt + output:  # embeddings may have only a total
            return (max(total - cache, 0), read, write, 0), False
        if self.citation_tokens is not None:  # Perplexity counts both apart, and not in its total
            output += self.citation_tokens + (self.reasoning_tokens or 0)
            total = max(total, prompt + output)
        elif total - prompt - output in (reasoning, reasoning + cache) if total else reasoning > output:
            output += reasoning
        if total == prompt + cache + output:
            fresh = prompt
        elif max(read, write) <= prompt < cache and (total or read == write):  # written, and read at once
            fresh, write = prompt - max(read, write), max(write - read, 0)
        else:
            fresh = prompt - cache if cache <= prompt else prompt
        usage = Usage(fresh, read, write, output)
        if (surplus := total - usage.prompt - output) > 0:  # Gemini's thoughts show only in the total
            return (fresh, read, write, output + surplus), "gemini" not in model
        return usage[:4], differs(usage, total)

    def _charge(self) -> int | None:
        if self.cost_in_usd_ticks and 0 < self.cost_in_usd_ticks < 1e16:
            return round(self.cost_in_usd_ticks / 10)
        dollars = self.cost.total_cost if isinstance(self.cost, _Cost) else self.cost
        if self.is_byok:  # the cost is then only OpenRouter's fee, and the provider bills the rest
            upstream = self.cost_details and self.cost_details.upstream_inference_cost
            return nano((dollars or 0) + upstream) if upstream else None
        return nano(dollars or self.estimated_cost)
