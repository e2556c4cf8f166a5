"""Decompress gzip, deflate, Brotli and zstd, piece by piece and in bounded memory."""

import sys
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

Decoder = Callable[[bytes], Iterator[bytes]]  # takes the next piece of a body, and gives what it holds

_MAX_OUTPUT = 2**18  # of one piece
_SLICE = 128  # of input, for a decoder that takes no limit on its output


def decoder(encoding: str) -> Decoder:
    """A decoder for a `Content-Encoding`. It raises when it meets an unknown one, or damaged data."""
    names = reversed(encoding.lower().replace(" ", "").split(","))
    steps = [_DECODERS.get(name, _unknown)() for name in names if name not in ("", "identity")]

    def decode(data: bytes, at: int = 0) -> Iterator[bytes]:
        if at == len(steps):
            yield data
        else:
            for piece in steps[at](data):
                yield from decode(piece, at + 1)

    return decode


def decompress(data: bytes, encoding: str, limit: int) -> bytes | None:
    """All that `data` holds. None if it is damaged, or holds nothing or more than `limit` bytes."""
    whole = bytearray()
    try:
        for piece in decoder(encoding)(data):
            whole += piece
            if len(whole) > limit:
                return None
    except (zlib.error, zstd.ZstdError):
        return None
    return bytes(whole) or None


def _zlib() -> Decoder:
    state = None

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


def _zstd() -> Decoder:
    state = zstd.ZstdDecompressor()

    def decode(data: bytes) -> Iterator[bytes]:
        nonlocal state
        while data or not state.needs_input:
            yield state.decompress(data, _MAX_OUTPUT)
            data = b""
            if state.eof:  # a stream may have a frame for each event
                data, state = state.unused_data, zstd.ZstdDecompressor()

    return decode


def _brotli() -> Decoder:
    """A client asks for Brotli only if it has one of these two packages."""
    state = import_module("brotli" if find_spec("brotli") else "brotlicffi").Decompressor()

    def decode(data: bytes) -> Iterator[bytes]:
        if not hasattr(state, "can_accept_more_data"):  # before version 1.2 it takes no limit
            yield from (state.process(data[at : at + _SLICE]) for at in range(0, len(data), _SLICE))
            return
        while not state.is_finished() and (output := state.process(data, output_buffer_limit=_MAX_OUTPUT)):
            data = b""
            yield output

    return decode


def _unknown() -> Decoder:
    def decode(data: bytes) -> Iterator[bytes]:
        raise LookupError("unknown encoding")

    return decode


_DECODERS = {"gzip": _zlib, "x-gzip": _zlib, "deflate": _zlib, "br": _brotli, "zstd": _zstd}
