"""Watch a response's body go by, without holding up, changing or reading ahead of the caller."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from functools import cache
from typing import Any

from agenthood.sources.clients.exchange import Exchange

_BINARY = ("audio/", "video/", "image/", "application/octet-stream")


class Tap:
    """Ends its exchange when the source is exhausted, fails, is closed or is dropped."""

    def __init__(self, exchange: Exchange, source: Any = None) -> None:
        self.exchange, self._source = exchange, source

    def watch(self, pieces: Iterator[Any], as_bytes: Callable[[Any], bytes] = bytes) -> Iterator[Any]:
        receive = self.exchange.receive
        try:
            for piece in pieces:
                receive(as_bytes(piece))
                yield piece
        except BaseException as error:
            self.exchange.end(error)
            raise
        self.exchange.end(exhausted=True)

    def watch_async(self, pieces: Any, as_bytes: Callable[[Any], bytes] = bytes) -> AsyncIterator[Any]:
        return _AsyncPieces(self, aiter(pieces), as_bytes)

    def __del__(self) -> None:
        self.exchange.end()


class _AsyncPieces(AsyncGenerator[Any, None]):
    """Not a real generator: an event loop that shuts down would close it and its source at once."""

    def __init__(self, tap: Tap, pieces: Any, as_bytes: Callable[[Any], bytes]) -> None:
        self._tap, self._pieces, self._as_bytes = tap, pieces, as_bytes

    async def __anext__(self) -> Any:
        try:
            piece = await self._pieces.__anext__()
        except StopAsyncIteration:
            self._tap.exchange.end(exhausted=True)
            raise
        except BaseException as error:
            self._tap.exchange.end(error)
            raise
        self._tap.exchange.receive(self._as_bytes(piece))
        return piece

    def asend(self, value: None) -> Any:
        return self.__anext__()

    def athrow(self, *error: Any) -> Any:
        return self._pieces.athrow(*error)

    async def aclose(self) -> None:
        self._tap.exchange.end()
        if isinstance(self._pieces, AsyncGenerator):
            await self._pieces.aclose()


class _Stream(Tap):
    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)  # httpx keeps `elapsed` on the stream


class _SyncStream(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        return self.watch(self._source)

    def close(self) -> None:
        self.exchange.end()
        self._source.close()


class _AsyncStream(_Stream):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.watch_async(self._source)

    async def aclose(self) -> None:
        self.exchange.end()
        await self._source.aclose()


def body_of(request: Any) -> bytes:
    """An httpx request's JSON. Uploads are streams, which belong to the transport."""
    return request.content if "json" in request.headers.get("content-type", "") else b""


def watch_response(exchange: Exchange, response: Any, is_async: bool) -> None:
    """Takes a response of httpx or httpx2. The SDK's own objects around it stay as they are."""
    headers = response.headers
    if exchange.traffic.kind == "media" and headers.get("content-type", "").startswith(_BINARY):
        exchange.whole(b"")
    elif response.is_closed:
        exchange.whole(response.content)
    else:
        library = _library(type(response))
        encoding = headers.get("content-encoding")
        exchange.expect(_decompressor(library, encoding) if encoding else None)
        response.stream = _stream_class(library, is_async)(exchange, response.stream)


def _library(response_class: type) -> Any:
    packages = (base.__module__.partition(".")[0] for base in response_class.__mro__)
    return sys.modules[next(name for name in packages if name in ("httpx", "httpx2"))]


@cache
def _stream_class(library: Any, is_async: bool) -> type:
    """httpx tells the two kinds of stream apart by its own base classes."""
    bases = (_AsyncStream, library.AsyncByteStream) if is_async else (_SyncStream, library.SyncByteStream)
    return type("MeteredStream", bases, {})


def _decompressor(library: Any, encoding: str) -> Callable[[bytes], bytes]:
    def decompress(data: bytes) -> bytes:
        response = library.Response(200, headers={"content-encoding": encoding}, content=iter([data]))
        pieces: list[bytes] = []
        try:
            for piece in response.iter_bytes():
                pieces.append(piece)
        except library.DecodingError:  # an abandoned stream stops in mid-frame
            pass
        return b"".join(pieces)

    return decompress
