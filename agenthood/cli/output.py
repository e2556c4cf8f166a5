"""Data goes to stdout, as a table or JSON. Everything else goes to stderr."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Annotated, Any, NamedTuple

import typer

from agenthood.model import clean_name
from agenthood.reports.report import Report, Row

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
_MARKS = {
    "heuristic": "rough",
    "tokenizer-approx": "approx",
    "tokenizer-calibrated": "calibr",
    "host-native": "native",
}


def text(value: Any) -> str:
    return clean_name(str(value), 1000)


def number(value: float) -> str:
    """At most seven characters."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if value >= size:
            return f"{value / size:.1f}{suffix}"
    return f"{value:,}"


def dollars(value: float) -> str:
    if 0 < value < 0.00005:
        return "<$.0001"
    return f"${value:,.0f}" if value >= 10_000 else f"${value:,.2f}" if value >= 1 else f"${value:.4f}"


def percent(value: float) -> str:
    """Never rounds up to all or down to nothing."""
    return (
        "99.9%"
        if 0.999 < value < 1
        else "<0.1%"
        if 0 < value < 0.001
        else f"{value * 100:.1f}".removesuffix(".0") + "%"
    )


def milliseconds(value: float) -> str:
    if value >= 1000:
        return f"{value / 1000:.1f}s" if value < 600_000 else f"{value / 60_000:.0f}min"
    return f"{value:.0f}ms" if value >= 10 else f"{value:.2g}ms"


def confidence(value: str) -> str:
    return _MARKS.get(value, "exact")


def cost(row: Row) -> str:
    """Unknown is never shown as $0, and a sum with unpriced calls in it is marked as a lower bound."""
    if row.get("cost_usd") is None:
        return "unknown" if row.get("unpriced_calls") else "-"
    return dollars(row["cost_usd"]) + ("+" if row.get("unpriced_calls") else "")


class Column(NamedTuple):
    heading: str
    key: str | None  # None hands the whole row to `show`
    show: Callable[[Any], str] = number

    def cell(self, row: Row) -> str:
        if self.key is None:
            return self.show(row)
        return "" if self.key not in row else "-" if row[self.key] is None else self.show(row[self.key])


def say(*lines: str) -> None:
    for line in lines:
        print(f"agenthood: {clean_name(line, 4000)}", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(
    columns: Sequence[Column], rows: Iterable[Row], totals: Iterable[Row] = (), title: str = ""
) -> None:
    """Fits the terminal, or 80 columns in a pipe: long `text` cells wrap, and numbers never do."""
    from rich.cells import cell_len, chop_cells

    lines = [[column.heading for column in columns]]
    lines += [[column.cell(row) for column in columns] for row in (*rows, *totals)]
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    names = [at for at, column in enumerate(columns) if column.show is text]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= room else 1
    while names and sum(widths) + gap * (len(widths) - 1) > room:
        widest = max(names, key=widths.__getitem__)
        if widths[widest] <= 8:
            break
        widths[widest] -= 1

    output = [title] if title else []
    for cells in lines:
        parts = [
            chop_cells(cell, width) if cell_len(cell) > width else [cell]
            for cell, width in zip(cells, widths, strict=True)
        ]
        for pieces in zip_longest(*parts, fillvalue=""):
            padding = [" " * (width - cell_len(piece)) for piece, width in zip(pieces, widths, strict=True)]
            aligned = [
                piece + padding[at] if at in names else padding[at] + piece for at, piece in enumerate(pieces)
            ]
            output.append((" " * gap).join(aligned).rstrip())
    print("\n".join(output))


def show(report: Report, columns: Sequence[Column], as_json: bool) -> None:
    """A report's one table, with a TOTAL line, then its notes."""
    if as_json:
        print_json(report.document())
    elif report.rows:
        print_table(columns, report.rows, [{"name": "TOTAL", **report.totals}])
    say(*report.notes)
