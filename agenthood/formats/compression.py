"""Decode a compressed body piece by piece, in bounded memory. The program gets the original bytes."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

Decoder = Callable[[bytes], Iterator[bytes]]

_MAX_OUTPUT = 2**18
_SLICE = 128  # for a decoder that takes no limit: zstd makes at most 4 MiB of this many bytes


def decoder(encoding: str) -> Decoder:
    """A decoder for a `Content-Encoding`. It raises when it meets an unknown one, or damaged data."""
    steps = [
        _DECODERS.get(name, _unknown)()
        for name in reversed(encoding.lower().replace(" ", "").split(","))
        if name not in ("", "identity")
    ]

    def decode(data: bytes, at: int = 0) -> Iterator[bytes]:
        if at == len(steps):
            yield data
        else:
            for piece in steps[at](data):
                yield from decode(piece, at + 1)

    return decode


def _zlib() -> Decoder:
    state: Any = None

    def decode(data: bytes) -> Iterator[bytes]:
        nonlocal state
        while data:
            if state is None or state.eof:  # gzip may have several members, and "deflate" may lack its header
                has_header = data[0] == 0x1F or data[0] & 0x0F == 8
                state = zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)
            yield (output := state.decompress(data, _MAX_OUTPUT))
            while not state.eof and (state.unconsumed_tail or len(output) == _MAX_OUTPUT):
                yield (output := state.decompress(state.unconsumed_tail, _MAX_OUTPUT))
            data = state.unused_data

    return decode


def _brotli() -> Decoder:
    state = _first_installed("brotli", "brotlicffi").Decompressor()

    def decode(data: bytes) -> Iterator[bytes]:
        output = state.process(data, output_buffer_limit=_MAX_OUTPUT)
        while output:
            yield output
            output = b"" if state.is_finished() else state.process(b"", output_buffer_limit=_MAX_OUTPUT)

    # Before version 1.2 there is no limit.
    return (
        decode if hasattr(state, "can_accept_more_data") else lambda data: map(state.process, _slices(data))
    )


def _zstd() -> Decoder:
    module = _first_installed("compression.zstd", "backports.zstd", "zstandard")
    state: Any = None

    def decode(data: bytes) -> Iterator[bytes]:
        nonlocal state
        for piece in _slices(data):
            while piece:
                if state is None or state.eof:  # a stream may have a frame for each event
                    state = module.ZstdDecompressor()
                    state = state.decompressobj() if hasattr(state, "decompressobj") else state
                yield state.decompress(piece)
                piece = state.unused_data if state.eof else b""

    return decode


def _slices(data: bytes) -> Iterator[bytes]:
    return (data[at : at + _SLICE] for at in range(0, len(data), _SLICE))


def _first_installed(*names: str) -> ModuleType:
    """A client asks only for the encodings that it has a package for."""
    for name in names:
        with suppress(ImportError):
            return import_module(name)
    raise LookupError("no package for this encoding")


def _unknown() -> Decoder:
    raise LookupError("unknown encoding")


_DECODERS = {"gzip": _zlib, "x-gzip": _zlib, "deflate": _zlib, "br": _brotli, "zstd": _zstd}
