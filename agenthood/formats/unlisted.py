"""Know a model call at an address that no route lists: by its request's shape, and then by its reply's."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import Raw

from agenthood.formats.base import Format, Kind, names
from agenthood.formats.providers import is_model_host, provider_of, region_of
from agenthood.formats.registry import FORMATS
from agenthood.formats.routes import Request, Route, has
from agenthood.formats.values import dump

_END_BYTES = 256  # of a body, only this much of each end is looked at, unless it has a hint
_HINT = re.compile(
    rb'"(?:messages"|contents"|role"|prompt"|input|instruction|system"|tools"|max_?[tT]ok|model[_A-Z]'
    rb'|(?:initial_)?events")'
)
_HINT_BESIDE_A_MODEL = re.compile(rb'"(?:texts?|query|documents|instances)"')
_PROMPTS = names("messages contents prompt input inputs inputText modelInput instances text")
_OTHER_INPUTS = names("texts query events initial_events")  # searches and analytics have them too
_MODELS = names("model model_id modelId model_name modelName modelUri foundationModel")
_AGENTS = names("agent agent_id")  # so do help desks and stores of memories
_TEMPERATURE = re.compile(rb"[01](\.\d+)?|2(\.0)?")
# The end of a listed path, under one record of a collection, as in /forms/12/responses.
_UNDER_A_RECORD = re.compile(r"/\w+s/(?!v\d)[\w-]*\d[\w-]*/(responses|completions|embeddings)$")
_OF_A_REPLY = {"response", "completion"}  # a request that has one, or counts of tokens, is a log of a call
_SAMPLING = re.compile(rb'"(max_?\w{0,12}tokens|top_?p)"', re.IGNORECASE)
_SAMPLING_GROUPS = names("generationConfig inferenceConfig textGenerationConfig parameters options")
# The headers of providers' own SDKs, and AWS's signature for Bedrock.
_SDK = re.compile(r"(OpenAI|Anthropic\w*|Groq)/Python|mistral-client|google-genai-sdk|/bedrock[\w-]*/aws4_")
# What takes a prompt, and makes no model work for pay. A batch counts when its results are fetched.
_FREE = re.compile(r"(?i)count.?tokens|compute.?tokens|/input_tokens|tokenize|moderations|/apply-template")
_FREE_AT_PROVIDERS = re.compile(r"/batch(es|/jobs)|/evals|/threads|/vector_stores")
_USAGE = re.compile(
    rb'(?i)"\w*(tokens|token_?count)"\s*:\s*\d|"finish_?reason"'
    rb'|"(usage|tokens)"\s*:\s*\{[^{}]*"(input|prompt|output|completion|characters|seconds|cost)'
)
# What only one format's replies have, by the format's class.
_SIGNATURES: tuple[tuple[bytes, str, Kind], ...] = (
    (rb'"choices":\s*\[\s*(\].*"prompt_tokens"|\{.*?"(message|delta|text)":)', "Chat", "chat"),
    (rb'"object":\s*"response"', "Responses", "chat"),
    (rb'"type":\s*"message".*"(stop_reason|input_tokens)"', "Messages", "chat"),
    (rb'"candidates":\s*\[.*"(parts|finishReason)"', "Gemini", "chat"),
    (rb'"created_at":.*"(message|response)":.*"done":\s*(true|false)', "Ollama", "chat"),
    (rb'"stopReason":.*"inputTokens"|"output":\s*\{\s*"message".*"inputTokens"', "Converse", "chat"),
    (rb'"object":\s*"embedding"', "Chat", "embeddings"),
)
_BY_NAME = {type(form).__name__: form for form in FORMATS}


class Guess(NamedTuple):
    """A request that looks like a model's."""

    request: Request  # in the commonest format, until its reply shows another
    is_sure: bool  # else other services take such requests too, and only its reply can tell


def has_hint(body: object) -> bool:
    """Whether a body is worth copying and decoding. This is all that an ordinary POST costs."""
    if isinstance(body, str):
        body = (body[:_END_BYTES] + body[-_END_BYTES:]).encode(errors="replace")
    if not isinstance(body, (bytes, bytearray)):
        return False
    ends = _ends(body)
    return bool(_HINT.search(ends) or (b'"model"' in ends and _HINT_BESIDE_A_MODEL.search(ends)))


def guess(address: str, body: bytes, headers: Mapping[str, object]) -> Guess | None:
    """A POST is a model's if it has a prompt, and names a model or goes to a provider."""
    if not has_hint(body):
        return None
    route = Route(_BY_NAME["Chat"], "chat", "", "", (), tuple((name,) for name in _PROMPTS + _OTHER_INPUTS))
    if (request := route.request(body)) is None or request.fields.keys() & _OF_A_REPLY:
        return None
    fields, ends, path = request.fields, _ends(body), urlsplit(address).path
    is_to_a_provider, may_be_free = _is_to_a_provider(address, headers), _FREE_AT_PROVIDERS.search(path)
    if _FREE.search(path) or (may_be_free and is_to_a_provider):
        return None
    if b"token" in bytes(fields.get("usage", b"")).lower():
        return None
    has_model, has_prompt, has_agent = (
        any(has(fields, name) for name in each) for each in (_MODELS, _PROMPTS, _AGENTS)
    )
    has_turns, has_sampling = has(fields, "messages"), bool(_SAMPLING.search(ends))
    has_temperature = bool(_TEMPERATURE.fullmatch(fields.get("temperature", b"")))
    is_sure = not may_be_free and (
        is_to_a_provider
        or (has_prompt and _sets_sampling(fields))
        or (has_model and (has_turns or "prompt" in fields or has_temperature))
    )
    may_be = (
        has_model or has_agent or has_turns or has_sampling or b'"prompt"' in ends or "contents" in fields
    )
    if not (is_sure or may_be):
        return None
    route = route._replace(provider=provider_of(address), tier=region_of(address))
    return Guess(request._replace(route=route), is_sure)


def is_another_services(address: str, found: Route, headers: Mapping[str, object]) -> bool:
    """Whether a path only ends like a listed one, so that it is to be treated as unlisted."""
    return (
        not found.model and bool(_UNDER_A_RECORD.search(address)) and not _is_to_a_provider(address, headers)
    )


def format_of(reply: bytes) -> tuple[Format, Kind] | None:
    """The known format that a reply is in, if any."""
    for signature, name, kind in _SIGNATURES:
        if re.search(signature, reply, re.DOTALL):
            return _BY_NAME[name], kind
    return None


def is_model_reply(reply: bytes) -> bool:
    """Whether a reply, in whatever format, counts tokens or says why a model stopped."""
    return _USAGE.search(reply) is not None


def _sets_sampling(fields: Mapping[str, Raw]) -> bool:
    """Whether the request itself does. Deeper down, such a setting belongs to a trace or a stored prompt."""
    groups = (bytes(fields.get(name, b"")) for name in _SAMPLING_GROUPS)
    return any(map(_SAMPLING.search, (dump(list(fields)), *groups)))


def _ends(body: bytes | bytearray) -> bytes | bytearray:
    return body if len(body) <= 2 * _END_BYTES else body[:_END_BYTES] + body[-_END_BYTES:]


def _is_to_a_provider(address: str, headers: Mapping[str, object]) -> bool:
    parts = urlsplit(address)
    return is_model_host(f"{parts.scheme}://{parts.netloc}/") or _is_from_sdk(headers)


def _is_from_sdk(headers: Mapping[str, object]) -> bool:
    said = f"{headers.get('User-Agent')} {headers.get('Authorization')}"
    return "anthropic-version" in headers or _SDK.search(said) is not None
