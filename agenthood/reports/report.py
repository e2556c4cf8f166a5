"""The shape that every report has, in a terminal and as JSON."""

from dataclasses import dataclass, field
from typing import Any, Self

from agenthood.errors import AgenthoodError
from agenthood.records import NANO
from agenthood.store.figures import Sums

Row = dict[str, Any]
NONE = "(none)"
# Each word that `--sort` takes, with the keys that it stands for. Any other key of a row serves too.
SORTS = {
    "cost": ("cost_usd",),
    "tokens": ("total_tokens", "tokens"),
    "calls": ("calls",),
    "errors": ("errors",),
    "duration": ("duration_ms", "duration_ms_avg", "p95_ms"),
    "start": ("start",),
    "name": ("name",),
}


@dataclass
class Report:
    """Rows, their totals, and what a reader must know before trusting them."""

    rows: list[Row]  # each has a "name"
    totals: Row
    extra: Row = field(default_factory=dict)  # more top-level keys for JSON
    notes: list[str] = field(default_factory=list)  # for stderr: what is missing, estimated or next to do

    def document(self) -> Row:
        """What `--json` prints."""
        return {"rows": self.rows, "totals": self.totals, **self.extra}

    def ranked(self, sort: str | None, limit: int | None) -> Self:
        """Apply `--sort` and `--limit`: names ascend, figures descend. Totals stay those of every row."""
        if sort and self.rows:
            key = next((key for key in SORTS.get(sort, (sort,)) if key in self.rows[0]), None)
            if key is None or isinstance(self.rows[0][key], (list, dict)):
                words = [word for word, keys in SORTS.items() if self.rows[0].keys() & set(keys)]
                raise AgenthoodError(
                    f"--sort is {sort!r}; use {', '.join(words)}, or a figure's key in --json"
                )
            known = [row for row in self.rows if row.get(key) is not None]
            known.sort(key=lambda row: row[key], reverse=key != "name")
            self.rows = known + [row for row in self.rows if row.get(key) is None]
        if limit is not None and len(self.rows) > limit:
            self.notes.append(f"showing {limit} of {len(self.rows):,} rows; --limit shows more")
            del self.rows[limit:]
        return self


def by_cost(rows: list[Row]) -> list[Row]:
    """The dearest first; among equals and unknowns, the one with most tokens."""
    return sorted(
        rows, key=lambda row: (-(row.get("cost_usd") or 0), -row.get("total_tokens", 0), row["name"])
    )


def spend(models: Sums, unseen: int = 0) -> Row:
    """The figures of model requests, under the keys that every report gives them."""
    return {
        "input_tokens": models.input_tokens,
        "cache_read_tokens": models.cache_read_tokens,
        "cache_write_tokens": models.cache_write_tokens,
        "output_tokens": models.output_tokens,
        "total_tokens": models.total_tokens,
        "cost_usd": dollars_of(models),
        "unpriced_calls": models.unpriced,
        "unseen_calls": unseen,
        "cost_complete": not (models.unpriced or unseen),
        "confidence": models.confidence,
    }


def dollars_of(sums: Sums) -> float | None:
    """The cost of those steps that have a price, or None if none has."""
    return sums.cost / NANO if sums.priced else None


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: list[str], most: int = 10) -> str:
    """Names for a sentence, cut short if there are many."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def no_price_note(models: list[str], config_file: str) -> str:
    """The note for a total that leaves out these models."""
    fix = f'add it under "prices" in {config_file}'
    return f"cost is incomplete: no price is known for {listed(models)}; {fix}"
