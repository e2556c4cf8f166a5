"""The shape that every report has, in a terminal and as JSON."""

import re
from dataclasses import dataclass, field
from typing import Any

from agenthood.errors import AgenthoodError
from agenthood.model import now_ms

Row = dict[str, Any]
_UNITS_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


@dataclass
class Report:
    rows: list[Row]  # each has a "name"
    totals: Row
    extra: Row = field(default_factory=dict)  # more top-level keys for JSON
    notes: list[str] = field(default_factory=list)  # for stderr: what is missing, estimated or next to do

    def document(self) -> Row:
        return {"rows": self.rows, "totals": self.totals, **self.extra}


def ago(text: str | None, option: str = "--since") -> int:
    """The epoch milliseconds of a time such as `7d` ago; 0 for None."""
    if text is None:
        return 0
    if not (match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise AgenthoodError(f"{option} is {text!r}; use a number with s, m, h, d or w, such as 7d")
    return max(now_ms() - int(float(match[1]) * _UNITS_MS[match[2]]), 0)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
