"""Gemini's `generateContent`, its embeddings and its images, on Google's own API and on Vertex."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agenthood.formats import content
from agenthood.formats.base import Format, Summary, names
from agenthood.formats.billing import modifiers, units
from agenthood.formats.content import Draft, Message, Piece, prose
from agenthood.formats.gemini.usage import GeminiUsage
from agenthood.formats.values import dump, field, items, text

_SEARCH_BILLED_PER_PROMPT = re.compile(r"gemini-[12]\b")  # later models pay for each search query
_SNAKE = re.compile(r"_([a-z])")


def searches(model: str, queries: int) -> tuple[tuple[str, int], ...]:
    """The fee for grounding with Google Search."""
    return units(web_searches=min(queries, 1) if _SEARCH_BILLED_PER_PROMPT.search(model) else queries)


class Gemini(Format):
    """Each chunk of a stream has the usage so far. The SDK's objects spell each field in snake case."""

    endpoints = {
        "POST /{model}:generateContent": ("chat", "contents"),
        "POST /{model}:streamGenerateContent": ("chat", "contents"),
        "POST /{model}:embedContent": ("embeddings", "content"),
        "POST /{model}:batchEmbedContents": ("embeddings", "requests"),
        **{  # TensorFlow Serving has these paths under /v1
            f"POST /{api}/models/{{model}}:{verb}": ("media", "instances")
            for api in ("google", "v1beta", "v1alpha")
            for verb in ("predict", "predictLongRunning")
        },
    }
    history = ("contents", "content", "requests", "instances")
    system = ("systemInstruction", "system_instruction")
    fields = names("responseId modelVersion usageMetadata candidates promptFeedback predictions error")
    first_token = re.compile(rb'"parts"')
    midway = b'SearchQueries"'

    def claims(self, response: object, usage: object) -> bool:
        return field(usage, "promptTokenCount", "prompt_token_count") is not None

    def take(self, summary: Summary, event: Any) -> None:
        summary.name(text(event, "responseId", "response_id"), text(event, "modelVersion", "model_version"))
        usage = field(event, "usageMetadata", "usage_metadata", "usage")
        if predictions := items(event, "predictions"):  # Vertex's embeddings
            counts = (
                field(field(field(each, "embeddings"), "statistics"), "token_count") for each in predictions
            )
            usage = {"promptTokenCount": sum(each for each in counts if isinstance(each, (int, float)))}
        summary.count(
            _camel(usage) if isinstance(usage, dict) and "prompt_token_count" in usage else usage, GeminiUsage
        )
        summary.fail(field(event, "error"))
        summary.stop(field(field(event, "promptFeedback", "prompt_feedback"), "blockReason", "block_reason"))
        for candidate in items(event, "candidates"):
            summary.stop(field(candidate, "finishReason", "finish_reason"))
            if grounding := field(candidate, "groundingMetadata", "grounding_metadata"):
                web = items(grounding, "webSearchQueries", "web_search_queries")
                images = items(grounding, "imageSearchQueries", "image_search_queries")
                queries = sum(
                    len({each for each in asked if each and isinstance(each, str)}) for asked in (web, images)
                )
                summary.extras = searches(summary.model, queries) or summary.extras

    def take_headers(self, summary: Summary, headers: Mapping[str, str]) -> None:
        summary.tier += modifiers(service_tier=headers.get("x-gemini-service-tier"))

    def write(self, draft: Draft, event: Any) -> None:
        for candidate in items(event, "candidates"):
            for piece in self.blocks(field(candidate, "content")):
                if piece.kind in ("text", "thinking") and isinstance(piece.content, str):
                    draft.add((field(candidate, "index"), piece.kind), piece.kind, piece.content)
                else:
                    draft.start(None, [piece])

    def message(self, entry: Any) -> Message:
        return Message(content.role_of(field(entry, "role")), tuple(self.blocks(entry)))

    def block(self, block: dict[str, Any]) -> Iterable[Piece]:
        if inner := field(block, "parts", "content"):
            return self.blocks(inner)
        if asked := field(block, "functionCall", "function_call"):
            return [content.call(text(asked, "id"), text(asked, "name"), field(asked, "args"))]
        if answer := field(block, "functionResponse", "function_response"):
            return [content.result(text(answer, "id"), text(answer, "name"), field(answer, "response"))]
        if media := field(block, "inlineData", "inline_data", "fileData", "file_data"):
            is_image = text(media, "mimeType", "mime_type").startswith("image/")
            return [content.image(block) if is_image else content.attachment(block)]
        if code := field(block, "executableCode", "codeExecutionResult"):
            return prose(text(code, "code", "output"))
        return prose(block.get("text"), "thinking" if block.get("thought") else "text")

    def definitions(self, tools: Any) -> Iterator[tuple[str, bytes]]:
        for tool in tools if isinstance(tools, list) else ():
            for declared in items(tool, "functionDeclarations", "function_declarations"):
                if name := text(declared, "name"):
                    yield name, dump(declared)


def _camel(value: Any) -> Any:
    if isinstance(value, dict):
        return {_SNAKE.sub(lambda found: found[1].upper(), key): _camel(each) for key, each in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value
