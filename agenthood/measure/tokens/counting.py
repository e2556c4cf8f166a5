"""Count the tokens of a text."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from tiktoken.model import encoding_name_for_model

from agenthood.measure.tokens import vocabulary
from agenthood.measure.tokens.families import family_of
from agenthood.records import Confidence

MAX_EXACT_CHARACTERS = 32 * 2**20
CHUNK = 2**16  # keeps token lists small
MAX_UNBROKEN = 2**19  # tiktoken panics on a run of a million spaces
_SAMPLES, _SAMPLE_SIZE = 64, 4096


class TokenCount(NamedTuple):
    """A number of tokens, and how it was counted."""

    tokens: int
    confidence: Confidence


def count_tokens(text: str, model: str | None = None) -> TokenCount:
    """Count offline: exactly for OpenAI's models, and by a measured factor for Claude and Gemini."""
    if not isinstance(text, str):
        raise TypeError(f"count_tokens takes a str, not {type(text).__name__}")
    count = _count(text, model)
    return scaled(count, family_of(model).factor) if model else count


def scaled(count: TokenCount, factor: float | None) -> TokenCount:
    """A count in another vocabulary, times the factor that gives the model's own, if one is known."""
    if factor is None or count.confidence == Confidence.EXACT:
        return count
    tokens = max(round(count.tokens * factor), min(count.tokens, 1))
    rough = count.confidence == Confidence.HEURISTIC
    return TokenCount(tokens, count.confidence if rough else Confidence.CALIBRATED)


def _count(text: str, model: str | None) -> TokenCount:
    name, confidence = vocabulary_for(model)
    if not text:
        return TokenCount(0, confidence)
    count = partial(vocabulary.count, name)
    if len(text) <= CHUNK:
        return TokenCount(count(text), confidence)
    if len(text) > MAX_EXACT_CHARACTERS:
        starts = range(0, len(text) - _SAMPLE_SIZE, len(text) // _SAMPLES)
        sampled = sum(count(text[start : start + _SAMPLE_SIZE]) for start in starts)
        return TokenCount(sampled * len(text) // (len(starts) * _SAMPLE_SIZE), Confidence.HEURISTIC)
    tokens = 0
    for chunk, safe in chunks(text):
        tokens += count(chunk)
        if not safe:
            confidence = Confidence.APPROX
    return TokenCount(tokens, confidence)


def chunks(text: str, size: int = CHUNK) -> Iterator[tuple[str, bool]]:
    """Pieces of at least `size`, each with whether the cut after it leaves the count unchanged."""
    start = 0
    while start < len(text):
        cut = vocabulary.SAFE_CUT.search(text, start + size, start + MAX_UNBROKEN)
        end = cut.end() if cut else start + MAX_UNBROKEN
        yield text[start:end], cut is not None or end >= len(text)
        start = end


@lru_cache(maxsize=256)
def vocabulary_for(model: str | None) -> tuple[str, Confidence]:
    """The bundled vocabulary to count with, and whether it is the model's own."""
    if model:
        try:
            name = encoding_name_for_model(model.lower().rpartition("/")[2])
        except KeyError:
            name = ""
        name = name.replace("harmony", "base")  # the two differ in special tokens only
        if name in vocabulary.PATTERNS:
            return name, Confidence.EXACT
    return vocabulary.DEFAULT, Confidence.APPROX
