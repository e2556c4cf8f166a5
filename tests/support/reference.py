"""tiktoken's own encodings, loaded by tiktoken's own code from a cache that holds the bundled files."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import tiktoken

from agenthood.measure.tokens import vocabulary


def fill_cache(folder):
    """tiktoken checks each cached file against the hash that it pins, and names it by its URL's."""
    for name in vocabulary.SHA256:
        url = f"https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
        Path(folder, hashlib.sha1(url.encode()).hexdigest()).write_bytes(vocabulary.read(name))


@cache
def encoding(name="o200k_base"):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, TIKTOKEN_CACHE_DIR=folder),
        mock.patch("tiktoken.load.read_file", side_effect=AssertionError("the cache was not used")),
    ):
        fill_cache(folder)
        return tiktoken.get_encoding(name)


def tokens(text, name="o200k_base"):
    return len(encoding(name).encode_ordinary(text))
