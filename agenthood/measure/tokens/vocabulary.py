"""The bundled vocabularies, and two ways to count in them that agree exactly. Nothing is ever downloaded.

tiktoken is fast on any text, but holds the GIL for a tenth of a second or more while it loads.
`PieceCounter` loads in short slices and in a third of the time, and is as fast on text whose words repeat.
"""

import os
import re
import zlib
from _thread import RLock
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from functools import cache
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tiktoken import Encoding

    from agenthood.measure.tokens.rank_index import RankIndex

T = TypeVar("T")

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

_ASCII_CLASSES = {"L": "A-Za-z", "Lu": "A-Z", "Ll": "a-z", "N": "0-9"}
_SLICE_BYTES = 2**17  # of the rank table: a millisecond or two, after which other threads get their turn
_CHARACTERS_BEFORE_TIKTOKEN = 2**16  # a process that counts less is done before tiktoken would have loaded
_LOOKUPS_BEFORE_TIKTOKEN = 2**17  # in an index: about as long as tiktoken takes to load
_PIECES_KEPT, _LONGEST_KEPT = 2**16, 64

_encodings: dict[str, "Encoding"] = {}
_counters: dict[str, "PieceCounter"] = {}
_locks: dict[int, RLock] = {}  # by process, since a forked child may inherit one that is held
_may_hold_gil = True
_index_folder: str | None = None


def read(name: str) -> bytes:
    """The rank table: one base64 token and its rank per line, in rank order."""
    with open(os.path.join(os.path.dirname(__file__), "vocab", f"{name}.tiktoken.gz"), "rb") as stream:
        return zlib.decompress(stream.read(), wbits=31)


def never_hold_the_gil() -> None:
    """This process has an event loop, which would stand still while tiktoken loads."""
    global _may_hold_gil
    _may_hold_gil = False


def keep_index_in(folder: str) -> None:
    """This process counts once and ends, so it looks tokens up in a file there and loads nothing."""
    global _index_folder
    _index_folder = folder


def count(name: str, text: str) -> int:
    """The tokens of a text in a vocabulary."""
    if name not in _encodings:
        counter = _load_once(_counters, name, PieceCounter)
        counter.characters += len(text)
        if counter.is_quicker() or not _may_hold_gil:
            return counter.count(text)
    return len(encoding(name).encode_ordinary(text))


def encoding(name: str = DEFAULT) -> "Encoding":
    """A vocabulary as tiktoken's encoding."""
    found = _load_once(_encodings, name, _new_encoding)
    _counters.pop(name, None)
    return found


def _new_encoding(name: str) -> "Encoding":
    from tiktoken import Encoding

    counter = _counters.get(name)
    by_base64 = counter.ranks if counter is not None and isinstance(counter.ranks, dict) else _ranks(name)
    ranks = {a2b_base64(token): rank for token, rank in by_base64.items()}
    return Encoding(name, pat_str=PATTERNS[name], mergeable_ranks=ranks, special_tokens={})


def _load_once(loaded: dict[str, T], name: str, load: Callable[[str], T]) -> T:
    if (found := loaded.get(name)) is None:
        with _locks.setdefault(os.getpid(), RLock()):
            if (found := loaded.get(name)) is None:
                found = loaded[name] = load(name)
    return found


def _ranks(name: str) -> dict[bytes, int]:
    """Each token's rank by its base64, which spares decoding every token."""
    ranks: dict[bytes, int] = {}
    table, start = read(name), 0
    while start < len(table):
        end = table.find(b"\n", start + _SLICE_BYTES) + 1 or len(table)
        tokens, first = table[start:end].split()[::2], len(ranks)
        ranks.update(zip(tokens, range(first, first + len(tokens)), strict=True))
        start = end
    return ranks


def _index(name: str) -> "RankIndex | None":
    if _index_folder is None:
        return None
    from agenthood.measure.tokens.rank_index import open_index

    return open_index(os.path.join(_index_folder, f"{name}-{SHA256[name][:8]}.index"), lambda: read(name))


class PieceCounter(dict[str, int]):
    """Splits text into pieces as tiktoken does, and remembers how many tokens each piece came to."""

    def __init__(self, name: str) -> None:
        self.name, self.characters = name, 0
        self.ranks: dict[bytes, int] | RankIndex = _index(name) or _ranks(name)

    def is_quicker(self) -> bool:
        """Whether it is too soon for loading tiktoken to pay."""
        if isinstance(self.ranks, dict):
            return self.characters <= _CHARACTERS_BEFORE_TIKTOKEN
        return self.ranks.lookups <= _LOOKUPS_BEFORE_TIKTOKEN

    def count(self, text: str) -> int:
        """The tokens of a text."""
        if not (is_ascii := text.isascii()):  # tiktoken joins pairs of surrogates, and replaces lone ones
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return sum(map(self.__getitem__, _splitter(self.name, is_ascii)(text)))

    def __missing__(self, piece: str) -> int:
        data = piece.encode()
        tokens = 1 if b2a_base64(data, newline=False) in self.ranks else self._merge(data)
        if len(piece) <= _LONGEST_KEPT:
            if len(self) >= _PIECES_KEPT:
                self.clear()
            self[piece] = tokens
        return tokens

    def _merge(self, data: bytes) -> int:
        """Byte-pair encoding: join the neighbours that make the token of lowest rank, until none make one."""
        rank_of, size = self.ranks.get, len(data)
        ends, starts = [*range(1, size + 1), 0], [*range(-1, size)]  # of the part after, and before, a cut
        pairs = [
            (rank, start, start + 2)
            for start in range(size - 1)
            if (rank := rank_of(b2a_base64(data[start : start + 2], newline=False))) is not None
        ]
        heapify(pairs)
        tokens = size
        while pairs:
            _, start, end = heappop(pairs)
            if not (middle := ends[start]) or ends[middle] != end:
                continue  # one of the two has since joined another
            ends[start], ends[middle], starts[end] = end, 0, start
            tokens -= 1
            for first, last in ((starts[start], end), (start, ends[end])):
                rank = rank_of(b2a_base64(data[first:last], newline=False)) if 0 <= first < last else None
                if rank is not None:
                    heappush(pairs, (rank, first, last))
        return tokens


@cache
def _splitter(name: str, is_ascii: bool) -> Callable[[str], list[str]]:
    """A vocabulary's pattern for the standard library, which is faster, or for `regex`, which has Unicode."""
    pattern = PATTERNS[name].replace("$", r"\Z")
    if is_ascii:
        pattern = re.sub(r"\\p\{(\w)\}(?=[{+])", r"[\\p{\1}]", pattern)
        pattern = re.sub(r"\\p\{(\w+)\}", lambda match: _ASCII_CLASSES.get(match[1], ""), pattern)
        return re.compile(pattern, re.ASCII).findall
    import regex  # type: ignore[import-untyped]

    find = regex.compile(pattern).findall
    return lambda text: find(text, concurrent=False)  # or it would give up the GIL at every piece
