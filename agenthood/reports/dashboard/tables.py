"""Tables cut to a length that can be read."""

from agenthood.reports import surfaces
from agenthood.reports.report import Report, Row

MAX_ROWS = 12


def top(rows: list[Row], totals: Row | None = None) -> Row:
    """The first rows, and how many more there are."""
    return {"rows": rows[:MAX_ROWS], "more": max(len(rows) - MAX_ROWS, 0), "totals": totals}


def of_surfaces(board: Report, kind: str) -> Row:
    """Each surface's heaviest row is kept, however heavy the other surfaces are."""
    rows = [{**row, "name": surfaces.label(row)} for row in board.rows if row["kind"] == kind]
    heaviest = {row["surface"]: row for row in reversed(rows)}
    table = top(sorted(rows, key=lambda row: row is not heaviest[row["surface"]]), board.totals[kind])
    table["rows"].sort(key=lambda row: -row["total_tokens"])
    return table
