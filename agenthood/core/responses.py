"""Keep a member's run open while the streaming response that its handler returned is being sent."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import lru_cache
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from agenthood.core.wrapping import Activity, iterate_inside

# Each framework's class of response, and the attribute that holds its body.
_BODIES = {
    ("starlette", "StreamingResponse"): "body_iterator",
    ("sse_starlette", "EventSourceResponse"): "body_iterator",
    ("werkzeug", "Response"): "response",
    ("django", "StreamingHttpResponse"): "_iterator",
}


def stream_inside(result: Any, run: Activity, replaceable: bool) -> tuple[Any, object]:
    """What the handler is to return, and the stream in it that now resumes and ends the run, if any.

    A response gets a new body. A generator that has not begun is replaced, where the result is `replaceable`.
    """
    first = result[0] if type(result) is tuple and result else result  # Flask's (body, status)
    if type(first) is not GeneratorType:
        return result, _new_body(first, run)
    if not replaceable or inspect.getgeneratorstate(first) != inspect.GEN_CREATED:
        return result, None
    stream = iterate_inside(first, run)
    return stream if first is result else (stream, *result[1:]), stream


def _new_body(response: Any, run: Activity) -> object:
    if (attribute := _body_attribute(type(response))) is None:  # type: ignore[arg-type]
        return None
    fields: Any = vars(response)
    body = fields.get(attribute)
    if attribute == "response" and type(body) is not GeneratorType:  # a list, or a file
        return None
    if type(body) not in (GeneratorType, AsyncGeneratorType):
        if body is None or fields.get("file_to_stream"):
            return None
        body = _each_async(body) if hasattr(type(body), "__aiter__") else _each(body)
    fields[attribute] = iterate_inside(body, run)
    return fields[attribute]


@lru_cache(maxsize=256)
def _body_attribute(kind: type) -> str | None:
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_BODIES[name] for name in names if name in _BODIES), None)


def _each(body: Iterable[Any]) -> Iterator[Any]:
    yield from body


async def _each_async(body: AsyncIterable[Any]) -> AsyncIterator[Any]:
    async for piece in body:
        yield piece
