"""Where each provider serves a batch's results, and how it wraps the response in each of them."""

from typing import Any

from agenthood.formats.base import Format
from agenthood.formats.values import field, items, text


class BatchFiles(Format):
    """The endpoints that serve a batch's results. `BatchReader` reads the responses in them."""

    endpoints = {
        "GET /messages/batches/*/results": ("batch",),
        "GET /v1/files/*/content": ("batch",),  # OpenAI, Groq, Mistral and Together
        "GET /openai/files/*/content": ("batch",),  # Azure
        "GET /files/batch-*:download": ("batch",),  # Gemini
        "GET /v1beta/batches/*": ("batch",),  # Gemini's inline results
        "GET /*.jsonl.out": ("batch",),  # Bedrock's, in S3
        "GET /*predictions.jsonl": ("batch",),  # Vertex's, in Cloud Storage
    }


def unwrap(entry: object) -> tuple[str, Any] | None:
    """An entry's name within its batch, and its response, if it has one. None if it is no entry."""
    response = field(entry, "response")
    key = text(entry, "custom_id", "recordId", "key")
    if field(entry, "custom_id") is not None:
        if (result := field(entry, "result")) is not None:  # Anthropic
            return key, field(result, "message")
        if response is not None or field(entry, "error") is not None:
            return key, field(response, "body") or response
    elif field(entry, "modelInput") is not None:  # Bedrock
        return key, field(entry, "modelOutput")
    elif field(response, "usageMetadata", "usage_metadata") is not None:  # Gemini and Vertex
        return key, response
    return None


def inlined(job: object) -> list[Any]:
    """The results that a Gemini batch job has in itself, on the wire or as the SDK's object."""
    holder = field(job, "dest") or field(field(job, "metadata"), "output") or field(job, "response")
    inner = field(holder, "inlinedResponses")
    return list(items(inner if isinstance(inner, dict) else holder, "inlinedResponses", "inlined_responses"))
