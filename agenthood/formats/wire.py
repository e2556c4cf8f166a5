"""JSON as the SDKs take it: their codec also allows half a surrogate pair, and -Infinity."""

import json
from contextlib import suppress
from typing import Any

import msgspec


def load(text: bytes | str | msgspec.Raw) -> Any:
    """None if it is no JSON."""
    with suppress(ValueError, RecursionError):
        try:
            return msgspec.json.decode(text)
        except ValueError:
            return json.loads(text if isinstance(text, str) else bytes(text))
    return None


def dump(value: object) -> bytes:
    """Compact JSON."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
