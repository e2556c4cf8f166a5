"""A prompt as a list of segments, each of which runs up a cost for as long as it stays there."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from msgspec import Struct

from agenthood.records import Cause, Part

Source = tuple[Cause, str, str]  # what a bill is split by: a cause, its name and its server
Bands = list[tuple[int, float]]  # the stretches of a prompt: where each ends, and nano-dollars per token
_NAMES = {
    "tool": "(unknown)",
    "start": "starting context",
    "assistant": "assistant text",
    "user": "user text",
    "attachment": "attachments",
    "summary": "summaries",
}


class Segment(Struct, eq=False, gc=False):
    """One part of a conversation, with its size in the model's tokens and what it has cost."""

    source: Source
    part: Part
    turn: int  # the request that first sent it, or that wrote it
    size: int = 0  # tokens, when it was new
    tokens: int = 0  # those that are in the prompt now
    start: int = 0
    cost: float = 0.0  # nano-dollars, complete once the prompt has been added up
    written: int = 0  # tokens that were billed as output
    carried: int = 0  # tokens that were billed in prompts
    sends: int = 0  # how many billed prompts had it
    unpriced: bool = False
    # What `Prompt` has yet to add up.
    since: int = 0
    rate_before: float = 0.0


class Prompt:
    """Segments in the order in which they are sent.

    To bill every segment for every request would take quadratic time. So `charge` only notes a rate on the
    segment where each band ends. That rate applies to all earlier segments too, and `cut` adds it to them.
    """

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.size = 0
        self._starts: list[int] = []
        self._requests = 0
        self._last_unpriced = 0

    def __contains__(self, segment: Segment) -> bool:
        index = bisect_left(self._starts, segment.start)
        return index < len(self.segments) and self.segments[index] is segment

    def append(self, segment: Segment) -> None:
        """Put a segment at the end, unless it is empty."""
        if segment.tokens:
            segment.start, segment.since = self.size, self._requests
            self.segments.append(segment)
            self._starts.append(self.size)
            self.size += segment.tokens

    def cut(self, position: int) -> list[Segment]:
        """Take off the segments that start at `position` or later, with their costs added up."""
        index = bisect_left(self._starts, position)
        tail, rate, requests = self.segments[index:], 0.0, self._requests
        for segment in reversed(tail):
            sends, cost = requests - segment.since, segment.cost + rate * segment.tokens
            segment.cost = cost if cost > 0 else 0.0
            segment.carried += sends * segment.tokens
            segment.sends += sends
            if self._last_unpriced > segment.since:
                segment.unpriced = True
            rate += segment.rate_before
            segment.rate_before = 0.0
        del self.segments[index:], self._starts[index:]
        if tail:
            self.size = tail[0].start
        if self.segments:
            last = self.segments[-1]
            last.cost += rate * last.tokens
            last.rate_before += rate
        return tail

    def resize(self, sizes: dict[Segment, int]) -> None:
        """Give some segments new sizes. One that gets 0 leaves the prompt."""
        if sizes:
            for segment in self.cut(min(segment.start for segment in sizes)):
                segment.tokens = sizes.get(segment, segment.tokens)
                self.append(segment)

    def insert(self, position: int, segments: Iterable[Segment]) -> None:
        """Put segments in before those that start at `position` or later."""
        for segment in (*segments, *self.cut(position)):
            self.append(segment)

    def tail(self, tokens: int, after: int = 0) -> list[Segment]:
        """The segments that hold the last `tokens`, but none that starts before `after`."""
        first = max(bisect_right(self._starts, self.size - tokens) - 1, bisect_left(self._starts, after))
        return self.segments[first:]

    def charge(self, bands: Bands) -> None:
        """Bill one request for the whole prompt. One that has no price has no bands."""
        self._requests += 1
        if not bands:
            self._last_unpriced = self._requests
        later = 0.0
        for end, rate in reversed(bands):
            segment = self.segments[bisect_left(self._starts, end) - 1]
            segment.cost += (rate - later) * (end - segment.start)
            segment.rate_before += rate - later
            later = rate


def name_of(source: Source) -> str:
    """What a cause is called in a report."""
    cause, name, _ = source
    return name or _NAMES.get(cause, cause)


def price(bands: Bands, start: int, end: int) -> float:
    """What one stretch of a prompt cost."""
    total = 0.0
    for band_end, rate in bands:
        if start < (stop := min(band_end, end)):
            total += (stop - start) * rate
            start = stop
    return total


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to the weights, which add up to `total`. Weights of all 0 count alike."""
    if len(weights) == 1:
        return [total]
    if not (whole := sum(weights)):
        weights, whole = [1] * len(weights), len(weights)
    parts, running, given = [], 0.0, 0
    for weight in weights:
        running += weight
        if (upto := round(total * running / whole)) > total:
            upto = total
        parts.append(upto - given)
        given = upto
    if given < total and parts:  # floats are coarser than the largest totals
        parts[parts.index(max(parts))] += total - given
    return parts
