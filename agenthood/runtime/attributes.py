"""Span attributes by the OpenTelemetry GenAI conventions. They come from events, so they hold no content."""

from agenthood.model import NANO, Run, Step

Attributes = dict[str, str | int | float | bool]

# Where the conventions' name for a provider differs from the price table's.
_PROVIDERS = {
    "google": "gcp.gemini",
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "mistral": "mistral_ai",
    "x-ai": "x_ai",
}


def of_run(run: Run) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "agenthood",
        "gen_ai.agent.name": run.member,
    }
    if run.outcome:
        attributes["agenthood.outcome"] = run.outcome
    return attributes


def of_call(call: Step) -> Attributes:
    attributes: dict[str, str | int | None] = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "agenthood.tool.server": call.server or None,
        "agenthood.tool.input_tokens": call.input_tokens,
        "agenthood.tool.output_tokens": call.output_tokens,
        "agenthood.tool.input_bytes": call.input_bytes,
        "agenthood.tool.output_bytes": call.output_bytes,
        "agenthood.tokens.confidence": str(call.confidence),
        "agenthood.outcome": call.outcome if call.outcome in ("parked", "cancelled") else None,
    }
    return {key: value for key, value in attributes.items() if value is not None}


def of_model_call(call: Step) -> Attributes:
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(call.provider, call.provider),
        "gen_ai.request.model": call.model,
        "gen_ai.response.model": call.model,
        "gen_ai.usage.input_tokens": call.usage.prompt,  # by convention, with the cache
        "gen_ai.usage.cache_read.input_tokens": call.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": call.cache_write_tokens,
        "gen_ai.usage.output_tokens": call.usage.output,
        "agenthood.tokens.confidence": str(call.confidence),
    }
    if reasoning := call.reasoning_tokens:
        attributes["gen_ai.usage.reasoning.output_tokens"] = reasoning
    if call.cost is not None:
        attributes["agenthood.cost_usd"] = call.cost / NANO
    if call.partial:
        attributes["agenthood.usage.partial"] = True
    return attributes
