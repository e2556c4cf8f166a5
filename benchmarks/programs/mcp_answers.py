"""Every result is another slice of the standard library's source, so no count is remembered."""

import itertools
import os
import pathlib

import msgspec

corpus = "".join(p.read_text(errors="ignore") for p in sorted(pathlib.Path(os.__file__).parent.glob("*.py")))
starts = itertools.count(0, 7919)


def text(size):
    start = next(starts) % (len(corpus) - size)
    return corpus[start : start + size]


def answer(data):
    request = msgspec.json.decode(data)
    content = [{"type": "text", "text": text(request["params"].get("arguments", {}).get("size", 0))}]
    return msgspec.json.encode({"jsonrpc": "2.0", "id": request["id"], "result": {"content": content}})
