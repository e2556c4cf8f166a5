"""OpenAI's embeddings, images, audio and video, also at compatible providers."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from agenthood.formats.base import Format, Summary, names
from agenthood.formats.billing import Iteration, units
from agenthood.formats.openai.usage import OpenAIUsage
from agenthood.formats.values import field, load, text, typed
from agenthood.records import Usage

_MEDIA = (
    "images/generations",
    "images/edits",
    "images/variations",
    "audio/transcriptions",
    "audio/translations",
)


class _ImageUsage(OpenAIUsage, gc=False):
    def billed(self, model: str = "") -> list[Iteration]:
        """Where the output is not itemised, all of it is the image."""
        billed = super().billed(model)
        if self.output_tokens_details:
            return billed
        return [each.plus(units(output_image_tokens=each.usage.output)) for each in billed]


class _SpeechUsage(OpenAIUsage, gc=False):
    def billed(self, model: str = "") -> list[Iteration]:
        """The output is audio. Where no tokens are reported, the model is sold by the character."""
        billed = super().billed(model)
        return [each.plus(units(output_audio_tokens=each.usage.output)) for each in billed] or [
            Iteration(model, Usage())
        ]


def image_iterations(usage: object, model: str) -> list[Iteration]:
    """What an image model used."""
    counts = typed(usage, _ImageUsage)
    return counts.billed(model) if counts else []


class Media(Format):
    """A reply is one document, or a stream whose last event has the usage."""

    endpoints = {
        "POST /deployments/{model}/embeddings": ("embeddings", "input"),
        "POST /embeddings": ("embeddings", "model input"),
        **{f"POST /deployments/{{model}}/{path}": ("media",) for path in _MEDIA},
        "POST /images/generations": ("media", "prompt"),
        **{f"POST /{path}": ("media", "model", "prompt", "upload") for path in _MEDIA[1:]},
        "POST /v1/videos": ("media", "model prompt"),
        "POST /v1/ocr": ("media", "model document"),  # Mistral
    }
    history = ("input",)
    fields = names("id model type created usage usage_info document_annotation duration svg_usage error")
    first_token = re.compile(rb'\.delta"|partial_image"')

    def claims(self, response: object, usage: object) -> bool:
        if field(usage, "seconds") is not None or field(response, "usage_info") is not None:
            return True
        if field(response, "duration") is not None and field(response, "text") is not None:
            return True
        details = field(usage, "input_tokens_details")
        return field(details, "image_tokens") is not None and field(details, "cached_tokens") is None

    def take(self, summary: Summary, event: Any) -> None:
        summary.name(text(event, "id"), text(event, "model"))
        summary.fail(field(event, "error"))
        usage = field(event, "usage", "usage_info")
        if usage is None and (seconds := field(event, "duration")):
            usage = {"seconds": seconds}
        drawn = field(field(usage, "input_tokens_details"), "image_tokens") is not None
        summary.count(usage, _ImageUsage if drawn else OpenAIUsage)
        if field(event, "document_annotation") and isinstance(summary.counts, OpenAIUsage):
            summary.extras = units(input_annotated_document_pages=summary.counts.pages_processed)
        if (svg := field(event, "svg_usage")) and (counts := typed(svg, OpenAIUsage)):
            if summary.counts:
                summary.others = counts.billed(text(svg, "model"))
            else:
                summary.counts, summary.model = counts, text(svg, "model")


class Speech(Format):
    """A reply is audio, which says nothing of its cost, or a stream whose last event has the usage."""

    endpoints = {
        "POST /deployments/{model}/audio/speech": ("media", "input"),
        "POST /audio/speech": ("media", "model input"),
    }
    fields, first_token = ("usage",), Media.first_token

    def take(self, summary: Summary, event: Any) -> None:
        summary.count(field(event, "usage"), _SpeechUsage)

    def take_request(self, summary: Summary, request: Mapping[str, Raw]) -> None:
        if summary.counts is None and "input" in request and isinstance(said := load(request["input"]), str):
            summary.counts, summary.extras = _SpeechUsage(), units(input_characters=len(said))
