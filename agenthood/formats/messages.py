"""Find the tool calls, the tool results and the prose in a message of any provider's format."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agenthood.formats.usage import field
from agenthood.formats.wire import dump, load
from agenthood.measure.payloads import BYTES_PER_TOKEN, IMAGE_TOKENS, Size, fill_sizes, measure
from agenthood.measure.snapshots import Blob, Snapshot
from agenthood.model import Step, clean_name

_CALLS = ("tool_use", "mcp_tool_use", "function", "custom")
_RESULTS = ("tool_result", "mcp_tool_result", "function_result")
_TEXTS = ("text", "input_text", "output_text")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("document", "file", "input_file", "input_audio", "audio", "video")
_BLOCKS = (*_TEXTS, *_IMAGES, *_FILES)
# Chat Completions and Responses have no failure flag, so frameworks say it in fixed words.
_FAILURE_OPENINGS = ("An error occurred while running the tool",)  # OpenAI Agents
_FAILURE_ENDINGS = (
    "\n\nFix the errors and try again.",  # pydantic-ai
    "\n Please fix your mistakes.",  # LangGraph
    "\n Please fix the error and try again.",
)


class Use(NamedTuple):
    """The model's request to call a tool. Gemini gives no id, and local servers reuse theirs."""

    id: str
    name: str
    server: str
    size: Size
    digest: int


class Result(NamedTuple):
    id: str
    name: str
    size: Size
    digest: int
    failed: bool


class Message(NamedTuple):
    """Sizes and hashes: no content is kept."""

    from_model: bool
    tools: tuple[Use | Result, ...]
    tokens: int | None  # of all of it, if an estimate was wanted


def read_message(message: Any, model: str, estimate: bool) -> Message:
    parts = list(_parts(message, model))
    tools = tuple(part for part in parts if isinstance(part, (Use, Result)))
    tokens = None
    if estimate:
        sizes = (part.size if isinstance(part, (Use, Result)) else measure(part, model) for part in parts)
        tokens = sum(size.tokens for size in sizes)
    from_model = isinstance(message, dict) and (
        message.get("role") in ("assistant", "model")
        or message.get("type") in ("reasoning", "model_output", "thought")
        or any(isinstance(part, Use) for part in tools)
    )
    return Message(from_model, tools, tokens)


def read_definitions(tools: Any) -> Iterator[tuple[str, Snapshot]]:
    """Each tool's name and definition. A provider's built-in tool goes by its type."""
    for tool in tools if isinstance(tools, list) else ():
        if not isinstance(tool, dict):
            continue
        if inner := field(tool, "functionDeclarations", "function_declarations", "tools"):
            yield from read_definitions(inner)
        elif name := field(field(tool, "function", "custom") or tool, "name", "server_label", "type"):
            tool.pop("cache_control", None)
            yield clean_name(str(name)), dump(tool)


def _parts(value: Any, model: str) -> Iterator["Use | Result | Snapshot"]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _parts(each, model)
    elif isinstance(value, int):
        yield Blob(BYTES_PER_TOKEN)  # a prompt that is given as token ids
    elif isinstance(value, dict):
        if found := _tool_parts(value, model):
            yield from found
        elif (media := _media(value)) is not None:
            yield media
        else:
            for name in ("text", "thinking", "refusal", "content", "parts", "tool_calls"):
                if name in value:
                    yield from _parts(value[name], model)
            if call := field(value, "functionCall", "function_call"):
                yield _use(call, call, model)


def _tool_parts(item: dict[str, Any], model: str) -> tuple[Use | Result, ...]:
    kind = str(item.get("type") or "")
    if item.get("role") in ("tool", "function") and "parts" not in item:
        return (_result(item, item.get("content"), model),)
    if kind in _RESULTS or kind.endswith("_call_output"):
        return (_result(item, field(item, "content", "output", "result"), model),)
    if response := field(item, "functionResponse", "function_response"):
        return (_result(response, response.get("response"), model),)
    if kind == "mcp_call":  # the provider made the call itself
        return _use(item, item, model), _result(item, field(item, "output", "error"), model)
    if (
        kind in _CALLS
        or "function" in item
        or kind == "function_call"
        or ("call_id" in item and "_call" in kind)
    ):
        return (_use(item, field(item, "function", "custom") or item, model),)
    return ()


def _use(item: dict[str, Any], call: dict[str, Any], model: str) -> Use:
    arguments = field(call, "arguments", "input", "args", "action", "actions", "operation") or {}
    if isinstance(arguments, str) and isinstance(parsed := load(arguments), dict):
        arguments = parsed  # counted as compact JSON, as a decorated tool's are
    frozen = arguments if isinstance(arguments, str) else dump(arguments)
    name = call.get("name") or str(item.get("type") or "").removesuffix("_call")
    server = field(item, "server_label", "server_name") or ""
    return Use(_id(item), clean_name(str(name)), clean_name(str(server)), _size(frozen, model), hash(frozen))


def _result(item: dict[str, Any], content: Any, model: str) -> Result:
    frozen = _content(content)
    failed = bool(item.get("is_error") or item.get("error")) or item.get("status") == "failed"
    name = clean_name(str(item.get("name") or ""))
    return Result(_id(item), name, _size(frozen, model), hash(frozen), failed or _says_failure(content))


def _size(frozen: Snapshot, model: str) -> Size:
    """As a decorated tool's payload is sized, with any calibration."""
    fill_sizes(sized := Step(0, "call"), "", frozen, model)
    return Size(sized.output_bytes or 0, sized.output_tokens or 0, sized.confidence)


def _id(item: dict[str, Any]) -> str:
    return str(field(item, "call_id", "tool_call_id", "tool_use_id", "id") or "")


def _content(content: Any) -> Snapshot:
    """Text is itself, an image gets an estimate, and anything else is compact JSON."""
    if isinstance(content, list) and all(field(block, "type") in _BLOCKS for block in content):
        return tuple(map(_content, content))
    if isinstance(content, dict):
        if content.get("type") in _TEXTS and isinstance(text := content.get("text"), str):
            return text
        if (media := _media(content)) is not None:
            return media
    return content if isinstance(content, str) else "" if content is None else dump(content)


def _media(block: dict[str, Any]) -> "Snapshot | None":
    kind = block.get("type")
    if kind in _IMAGES:
        # One that is given by its address is taken to be of full size.
        return Blob(max(len(dump(block)) * 3 // 4, IMAGE_TOKENS * BYTES_PER_TOKEN), image=True)
    if kind in _FILES or "inlineData" in block or "inline_data" in block:
        return dump(block)  # measuring sets base64 aside
    return None


def _says_failure(content: Any) -> bool:
    if isinstance(content, str):
        if not content.startswith('{"error":'):
            return content.startswith(_FAILURE_OPENINGS) or content.endswith(_FAILURE_ENDINGS)
        content = load(content)
    return isinstance(content, dict) and len(content) == 1 and bool(content.get("error"))
