"""The tables of `agenthood usage`."""

from collections.abc import Iterator

from agenthood.cli import output
from agenthood.cli.output import Column
from agenthood.reports.report import Report, Row


def _output_tokens(row: Row) -> str:
    return output.number(row["output_tokens"]) + "+" * bool(row["partial_calls"])


def _short_id(key: str, name: str) -> str:
    """Enough of a long id to tell it from others, and to give to `--session`."""
    return name[:13] if key in ("session", "subagent") and len(name) > 20 else name


def _length(milliseconds: int) -> str:
    hours, minutes = divmod(round(milliseconds / 60_000), 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m"


def _window(minutes: int) -> str:
    return f"{minutes / 1440:.3g}d" if minutes >= 1440 else f"{minutes / 60:.2g}h"


def _share_cost(row: Row) -> str:
    return output.cost({**row, "unpriced_calls": not row["cost_complete"]})


_BUCKETS = (
    Column("MODEL CALLS", "calls", optional=True),
    Column("INPUT", "input_tokens", optional=True),
    Column("CACHE READ", "cache_read_tokens", optional=True),
    Column("CACHE WRITE", "cache_write_tokens", optional=True),
    Column("OUTPUT", None, _output_tokens, optional=True),
    Column("TOKENS", "total_tokens"),
    output.COST,
)
_PROJECT = Column("PROJECT", "project", output.text)
_MODEL = Column("MODEL", "model", output.text, optional=True)
# What a row shows beside its name.
_DETAILS = {
    "session": (
        Column("START", "start", output.time_of_day),
        Column("LENGTH", "duration_ms", _length),
        Column("PLATFORM", "platform", output.text),
        _PROJECT,
        _MODEL,
    ),
    "subagent": (Column("TYPE", "subagent_type", output.text), _PROJECT, _MODEL),
    "branch": (_PROJECT,),
}
_OPEN = (
    Column("OPEN WINDOW", "platform", output.text),
    Column("ENDS", "end", output.time_of_day),
    Column("LEFT", "remaining_ms", _length),
    Column("TOKENS/HOUR", "tokens_per_hour"),
    Column("PROJECTED TOKENS", "projected_tokens"),
    Column("PROJECTED COST", "projected_cost_usd", output.dollars),
)
_QUOTAS = (
    Column("QUOTA", "name", output.text),
    Column("WINDOW", "window_minutes", _window),
    Column("USED", "used", output.percent),
    Column("RESETS", "resets", output.time_of_day),
    Column("AS OF", "as_of", output.time_of_day),
)
_SHARES = (
    Column("TOOL CALLS", "calls"),
    Column("DIRECT", "total_tokens"),
    Column("CARRIED", "carried_tokens"),
    Column("COST", None, _share_cost),
    Column("SHARE", "share", output.percent),
    output.ACCURACY,
)


def board_columns(by: str) -> tuple[Column, ...]:
    """The columns of a leaderboard."""
    return _named(by), *_BUCKETS, Column("COST SHARE", "cost_share", output.percent)


def show_report(found: Report, keys: list[str], as_json: bool) -> None:
    """A row for each value of the first key, each followed by its breakdown by the second."""
    inner = [_named(key)._replace(key="inner") for key in keys[1:]]
    if not as_json:
        found.rows = [line for row in found.rows for line in _lines(row, *keys)]
        found.totals = _figures(found.totals)
    output.show(found, (_named(keys[0]), *inner, *_DETAILS.get(keys[0], ()), *_BUCKETS), as_json)


def show_blocks(found: Report, as_json: bool) -> None:
    """The windows, then where the open ones are heading, then the hosts' own quotas."""
    if as_json:
        return output.show(found, (), as_json)
    quota = [Column("QUOTA USED", "quota_used", output.percent)] * any(
        row["quota_used"] for row in found.rows
    )
    names = Column("START", "start", output.time_of_day), Column("PLATFORM", "platform", output.text)
    rate = Column("COST/HOUR", "cost_usd_per_hour", output.dollars)
    opened = [row for row in found.rows if row["active"]]
    tables: tuple[tuple[tuple[Column, ...], list[Row], list[Row]], ...] = (
        ((*names, *_BUCKETS, rate, *quota), found.rows, [{"platform": "TOTAL", **_figures(found.totals)}]),
        (_OPEN, opened, []),
        (_QUOTAS, found.extra["quotas"], []),
    )
    for at, (columns, rows, totals) in enumerate(table for table in tables if table[1]):
        print(end="\n" * bool(at))
        output.print_table(columns, rows, totals)
    return output.say(*found.notes)


def _figures(row: Row) -> Row:
    return {key: value for key, value in row.items() if key.endswith(("calls", "_tokens", "_usd"))}


def _named(key: str) -> Column:
    return Column(key.upper().replace("_", " "), "name", output.text)


def _lines(row: Row, by: str, then: str = "") -> Iterator[Row]:
    """A row as a table shows it, and then its breakdown."""
    line = {**row, "name": _short_id(by, row["name"])}
    for key in ("project", "model", "subagent_type"):
        first, *others = row[f"{key}s"] or [None]
        line[key] = f"{first} +{len(others)}" if others else first
    yield line
    for inner in row.get("breakdown", ()):
        yield {
            **_figures(inner),
            "inner": _short_id(then, inner["name"]),
        }


def show_tools(found: Report, as_json: bool) -> None:
    """Tools, and then their MCP servers."""
    notes, found.notes = found.notes, []
    names = Column("TOOL", "name", output.text), Column("SERVER", "server", output.text)
    output.show(found, (*names, *_SHARES), as_json)
    if found.extra["servers"] and not as_json:
        print()
        output.print_table((Column("MCP SERVER", "name", output.text), *_SHARES), found.extra["servers"])
    output.say(*notes)
