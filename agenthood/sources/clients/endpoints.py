"""Which requests are model calls, and whose server they went to."""

import re
from functools import lru_cache
from typing import Literal

# "media" is sold in other units than text, so it gets no estimate. A "poll" fetches a background call.
Kind = Literal["chat", "embeddings", "media", "poll"]

_KINDS: tuple[tuple[Kind, str], ...] = (
    ("poll", r"GET .*/(responses|interactions)/[^/]+"),
    ("chat", r"POST .*/(completions|responses|responses/compact|v1/messages|v1/complete|interactions)"),
    ("chat", r"POST .*(:generateContent|:streamGenerateContent|:rawPredict|:streamRawPredict)"),
    ("chat", r"POST .*/model/.+/invoke(-with-response-stream)?"),
    ("embeddings", r"POST .*(/embeddings|:embedContent|:batchEmbedContents|embedding[^/]*:predict)"),
    ("media", r"POST .*/(images/(generations|edits|variations)|audio/(speech|transcriptions|translations))"),
    ("media", r"POST .*(/videos|:predict|:predictLongRunning)"),
)
_MODEL = re.compile(r"/([^/]+):\w+$")


@lru_cache(maxsize=512)
def route(method: str, url: str) -> tuple[Kind, str] | None:
    """The kind of call and any model that the URL names, or None if this is no model call."""
    path = "/" + url.partition("?")[0]
    if "count-tokens" in path:  # Vertex serves Anthropic's counter as if it were a model
        return None
    for kind, pattern in _KINDS:
        if re.fullmatch(pattern, f"{method.upper()} {path}"):
            named = _MODEL.search(path)
            return kind, named[1] if named else ""
    return None
