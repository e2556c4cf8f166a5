"""What a provider bills a request for, in the same terms for every format."""

from typing import NamedTuple

from msgspec import Struct

from agenthood.formats.values import word
from agenthood.records import NANO, Usage

Tier = tuple[tuple[str, str], ...]
BATCH: Tier = (("processing", "batch"),)
TIER_KEYS = ("service_tier", "speed", "processing")  # of the modifiers, those that need a rate of their own
ROUTED = ("router", "model-router")
_STANDARD = ("", "standard", "default", "auto", "on_demand", "unspecified", "global", "not_available")


class Iteration(NamedTuple):
    """One pass of one model. Most requests are a single one; each is priced by itself."""

    model: str  # as the reply names it, or ""
    usage: Usage
    charge: int | None = None  # nano-dollars, where the provider says what it charged
    mismatched: bool = False  # the reply states a total or a count that `usage` does not agree with

    def plus(self, extras: tuple[tuple[str, int], ...] = (), tier: Tier = ()) -> "Iteration":
        """With more billed units and price modifiers. Those that it has already are kept."""
        if not extras and not tier:
            return self
        extras, tier = (
            tuple(dict(extras + self.usage.extras).items()),
            tuple(dict(tier + self.usage.tier).items()),
        )
        return self._replace(usage=Usage(*self.usage[:6], extras, tier))


class Counts(Struct, gc=False):
    """A provider's usage object. Every field is optional, since a stream sends it in parts."""

    def billed(self, model: str = "") -> list[Iteration]:
        """The request's iterations, starting with the one that answered. Empty if nothing is counted."""
        raise NotImplementedError

    def usage(self) -> Usage:
        """The tokens of the iteration that gave the answer."""
        billed = self.billed()
        return billed[0].usage if billed else Usage()


def differs(usage: Usage, total: int | None) -> bool:
    """Whether a reply has a total of its own, and that is not the sum of the four buckets."""
    return bool(total) and total != usage.prompt + usage.output


def units(**counts: int | None) -> tuple[tuple[str, int], ...]:
    """`Usage.extras`, from the counts that are not zero."""
    return tuple([(unit, count) for unit, count in counts.items() if count])


def modifiers(**values: object) -> Tier:
    """`Usage.tier`, from the values that can change a price."""
    tier: Tier = ()
    for key, value in values.items():
        if value is not None and value not in _STANDARD and (name := word(value).lower()) not in _STANDARD:
            tier += BATCH if name == "batch" else ((key, name),)
    return tier


def nano(dollars: float | None) -> int | None:
    """A reported charge. Gateways also say 0 for a price that they do not know, so that is no charge."""
    return round(dollars * NANO) if dollars else None
