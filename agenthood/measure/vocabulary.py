"""The bundled vocabularies as tiktoken encodings. Nothing is ever downloaded."""

import binascii
import os
import re
import threading
import zlib
from collections.abc import Iterable
from itertools import compress, count, pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

DEFAULT = "o200k_base"
SHA256 = {
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
}
# Part of each vocabulary's definition. tiktoken only hands them out together with a download.
_LEAD, _UPPER, _LOWER = (
    r"[^\r\n\p{L}\p{N}]?",
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
)
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERNS = {
    "o200k_base": rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "cl100k_base": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|"
    r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
}
# No token of either vocabulary spans the end of a match, so text can be cut there and count the same.
SAFE_CUT = re.compile(r'\S(?= )|[^\W_](?=[\n",.:;/，。、])')

_ASCII_CLASSES = {"L": "[A-Za-z]", "Lu": "[A-Z]", "Ll": "[a-z]", "N": "[0-9]"}
_LONGEST_TOKEN = 128
_EXCERPT_TEXTS, _EXCERPT_CHARACTERS = 4, 4096

_locks: "dict[int, threading.RLock]" = {}  # by process, since a forked child may inherit one that is held
_loaded: dict[str, "Encoding"] = {}
_excerpts: dict[str, "Excerpt"] = {}


def read(name: str) -> bytes:
    """The rank table: one base64 token and its rank per line, in rank order."""
    with open(os.path.join(os.path.dirname(__file__), "vocab", f"{name}.tiktoken.gz"), "rb") as stream:
        return zlib.decompress(stream.read(), wbits=31)


class Excerpt:
    """Encodings that hold only the tokens found in one text.

    Merging never looks up anything but a substring, so the result is the whole vocabulary's, and a
    short-lived process is spared two thirds of the time that loading takes.
    """

    def __init__(self, name: str) -> None:
        self.name, self.uses = name, 0
        self._tokens = read(name).split()[::2]

    def encoding_for(self, text: str) -> "Encoding":
        self.uses += 1
        cuts = [0, *(cut.end() for cut in SAFE_CUT.finditer(text)), len(text)]
        words = {text[start:end].encode() for start, end in pairwise(cuts)} | {b" "}
        wanted = {
            binascii.b2a_base64(word[start:end], newline=False)
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + _LONGEST_TOKEN, len(word)) + 1)
        }
        pattern = PATTERNS[self.name]
        if text.isascii():  # Unicode classes are slow to compile
            pattern = re.sub(r"\\p\{(\w+)\}", lambda match: _ASCII_CLASSES.get(match[1], ""), pattern)
        return self._encoding(pattern, compress(count(), map(wanted.__contains__, self._tokens)))

    def whole(self) -> "Encoding":
        return self._encoding(PATTERNS[self.name], range(len(self._tokens)))

    def _encoding(self, pattern: str, ranks: Iterable[int]) -> "Encoding":
        from tiktoken import Encoding

        tokens, decode = self._tokens, binascii.a2b_base64
        table = {decode(tokens[rank]): rank for rank in ranks}
        return Encoding(self.name, pat_str=pattern, mergeable_ranks=table, special_tokens={})


def encoding(name: str = DEFAULT, text: str | None = None) -> "Encoding":
    """The whole vocabulary or, for a process's first few short texts, enough of it for `text`."""
    if name not in _loaded:
        with _locks.setdefault(os.getpid(), threading.RLock()):
            if name not in _loaded:
                excerpt = _excerpts[name] = _excerpts.get(name) or Excerpt(name)
                if text and excerpt.uses < _EXCERPT_TEXTS and _is_short(text):
                    return excerpt.encoding_for(text)
                _loaded[name] = _excerpts.pop(name).whole()
    return _loaded[name]


def _is_short(text: str) -> bool:
    """Surrogates are left to the whole vocabulary, since tiktoken rewrites them."""
    return len(text) <= _EXCERPT_CHARACTERS and not re.search("[\ud800-\udfff]|\\S{256}|\\s{256}", text)
