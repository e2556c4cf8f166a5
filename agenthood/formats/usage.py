"""Read a provider's usage figures, from an SDK object or its dict, into four disjoint buckets."""

from collections.abc import Iterable, Mapping
from typing import Any

from agenthood.model import Usage

_MAX_COUNT = 10**12  # past any real request, and far enough from overflowing the ledger's sums


def field(source: object, *names: str) -> Any:
    """The first of the named keys or attributes that has a value."""
    if source is not None:
        mapping = source if isinstance(source, (dict, Mapping)) else None
        for name in names:
            value = getattr(source, name, None) if mapping is None else mapping.get(name)
            if value is not None:
                return value
    return None


def read_model(response: object) -> str:
    model = field(response, "model", "model_version", "modelVersion")
    return model if isinstance(model, str) else ""


def read_usage(response: object) -> Usage | None:
    """Usage from a whole response or from its usage part. None if it reports none."""
    usage = field(response, "usage", "usage_metadata", "usageMetadata") or response
    tier = _tier(response, usage)
    if field(usage, "prompt_tokens") is not None:
        return _openai(usage, "prompt", "completion", tier)
    if field(usage, "input_tokens", "output_tokens") is not None:
        if field(usage, "input_tokens_details", "input_token_details") is not None:
            return _openai(usage, "input", "output", tier)
        return _with_compactions(_anthropic(usage, tier), field(usage, "iterations") or ())
    if field(usage, "prompt_token_count", "promptTokenCount", "total_input_tokens") is not None:
        return _gemini(usage, tier)
    if field(usage, "prompt_eval_count", "eval_count") is not None:  # Ollama's own API
        return Usage(input=_count(usage, "prompt_eval_count"), output=_count(usage, "eval_count"))
    return None


def _count(source: object, *names: str) -> int:
    count = int(field(source, *names) or 0)
    if not 0 <= count <= _MAX_COUNT:
        raise ValueError(f"{names[0]} is not a token count")
    return count


def _tier(response: object, usage: object) -> tuple[tuple[str, str], ...]:
    tier, speed = field(response, "service_tier") or field(usage, "service_tier"), field(usage, "speed")
    context = {"processing" if tier == "batch" else "service_tier": tier, "speed": speed}
    return tuple((key, value) for key, value in context.items() if isinstance(value, str))


def _extras(**units: int) -> tuple[tuple[str, int], ...]:
    return tuple((unit, count) for unit, count in units.items() if count)


def _openai(usage: object, sent: str, received: str, tier: tuple[tuple[str, str], ...]) -> Usage:
    """Chat and Responses: the input figure has the cache in it, and the output figure the reasoning."""
    prompt, output = _count(usage, f"{sent}_tokens"), _count(usage, f"{received}_tokens")
    inputs = field(usage, f"{sent}_tokens_details", f"{sent}_token_details")
    outputs = field(usage, f"{received}_tokens_details", f"{received}_token_details")
    read = _count(inputs, "cached_tokens", "cache_read") or _count(
        usage, "prompt_cache_hit_tokens", "cached_tokens"
    )
    write = _count(inputs, "cache_write_tokens", "cache_creation") or _count(
        usage, "cache_creation_input_tokens"
    )
    # Some compatible servers leave the cache out of the input figure, or reasoning out of the output figure.
    fresh = prompt - read - write if read + write <= prompt else prompt
    output = max(output, _count(usage, "total_tokens") - fresh - read - write)
    extras = _extras(
        input_audio_tokens=_count(inputs, "audio_tokens"), output_audio_tokens=_count(outputs, "audio_tokens")
    )
    return Usage(
        fresh, read, write, output, 0, _count(outputs, "reasoning_tokens", "reasoning"), extras, tier
    )


def _anthropic(usage: object, tier: tuple[tuple[str, str], ...]) -> Usage:
    """The input figure leaves the cache out."""
    split = field(usage, "cache_creation")
    hour = _count(split, "ephemeral_1h_input_tokens")
    return Usage(
        input=_count(usage, "input_tokens"),
        cache_read=_count(usage, "cache_read_input_tokens"),
        cache_write=max(
            _count(usage, "cache_creation_input_tokens"), hour + _count(split, "ephemeral_5m_input_tokens")
        ),
        output=_count(usage, "output_tokens"),
        cache_write_1h=hour,
        reasoning=_count(field(usage, "output_tokens_details"), "thinking_tokens"),
        extras=_extras(web_searches=_count(field(usage, "server_tool_use"), "web_search_requests")),
        tier=tier,
    )


def _with_compactions(usage: Usage, iterations: Iterable[object]) -> Usage:
    """Anthropic bills the summarizing of a long context, and leaves it out of the top-level figures."""
    for iteration in iterations:
        if field(iteration, "type") == "compaction":
            more = _anthropic(iteration, ())
            usage = usage._replace(
                **{name: getattr(usage, name) + getattr(more, name) for name in Usage._fields[:5]}
            )
    return usage


def _gemini(usage: object, tier: tuple[tuple[str, str], ...]) -> Usage:
    """The prompt figure has the cache in it; thoughts and tool prompts are reported apart."""

    def modality(kind: str, *names: str) -> int:
        parts = (part for part in field(usage, *names) or () if field(part, "modality") == kind)
        return sum(_count(part, "token_count", "tokenCount") for part in parts)

    read = _count(usage, "cached_content_token_count", "cachedContentTokenCount", "total_cached_tokens")
    thoughts = _count(usage, "thoughts_token_count", "thoughtsTokenCount", "total_thought_tokens")
    return Usage(
        input=max(_count(usage, "prompt_token_count", "promptTokenCount", "total_input_tokens") - read, 0)
        + _count(usage, "tool_use_prompt_token_count", "toolUsePromptTokenCount", "total_tool_use_tokens"),
        cache_read=read,
        output=_count(usage, "candidates_token_count", "candidatesTokenCount", "total_output_tokens")
        + thoughts,
        reasoning=thoughts,
        extras=_extras(
            input_audio_tokens=modality("AUDIO", "prompt_tokens_details", "promptTokensDetails"),
            cache_audio_read_tokens=modality("AUDIO", "cache_tokens_details", "cacheTokensDetails"),
            output_audio_tokens=modality("AUDIO", "candidates_tokens_details", "candidatesTokensDetails"),
            output_image_tokens=modality("IMAGE", "candidates_tokens_details", "candidatesTokensDetails"),
        ),
        tier=tier,
    )
