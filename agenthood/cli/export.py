"""Write rows as CSV or JSON, one at a time, to stdout or to a file."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated, TextIO

import msgspec
import typer

from agenthood.cli.output import labels, say
from agenthood.errors import AgenthoodError
from agenthood.reports.report import Row, counted


class Format(StrEnum):
    """What an export is written as."""

    csv = "csv"
    json = "json"


FormatOption = Annotated[
    Format | None,
    typer.Option("--format", case_sensitive=False, help="Default: csv for a .csv file, else json."),
]
OutOption = Annotated[Path | None, typer.Option("--out", help="Write this file instead of stdout.")]

# Where a spreadsheet would start a formula: in a cell, or after a semicolon, at which some locales split.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
_BATCH = 1000


def format_of(chosen: Format | None, as_json: bool) -> Format | None:
    """The format that `--format` and `--json` ask for together."""
    if as_json and chosen is Format.csv:
        raise AgenthoodError("--json and --format csv contradict each other; give one of them")
    return Format.json if as_json else chosen


def export(fields: Sequence[str], rows: Iterable[Row], chosen: Format | None, out: Path | None) -> int:
    """`fields` are the CSV columns; JSON is an array of the rows. Returns the number of rows."""
    out = None if out == Path("-") else out
    as_csv = chosen is Format.csv if chosen else out is not None and out.suffix.lower() == ".csv"
    with destination(out) as stream:
        count = _write_csv(stream, fields, rows) if as_csv else _write_json(stream, rows)
    if out:
        say(f"wrote {counted(count, 'row')} to {out}")
    return count


def as_text(value: str) -> str:
    """A leading apostrophe is how a spreadsheet marks a cell as text."""
    return _FORMULA.sub(r"\1'", value)


def _write_csv(stream: TextIO, fields: Sequence[str], rows: Iterable[Row]) -> int:
    safe = lru_cache(maxsize=4096)(as_text)
    writer, count = csv.writer(stream), 0
    writer.writerow(fields)
    for row in rows:
        cells = [labels(cell) if type(cell) is dict else cell for cell in map(row.get, fields)]
        writer.writerow([safe(cell) if isinstance(cell, str) else cell for cell in cells])
        count += 1
    return count


def _write_json(stream: TextIO, rows: Iterable[Row]) -> int:
    rest, count = iter(rows), 0
    stream.write("[")
    while batch := list(islice(rest, _BATCH)):
        stream.write((",\n" if count else "\n") + b",\n".join(map(msgspec.json.encode, batch)).decode())
        count += len(batch)
    stream.write("\n]\n" if count else "]\n")
    return count


@contextmanager
def destination(out: Path | None) -> Iterator[TextIO]:
    """A file is replaced only by a complete export."""
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        return
    path = os.path.expanduser(out)
    special = os.path.exists(path) and not os.path.isfile(path)  # a device or a pipe is written in place
    path = path if special else os.path.realpath(path)
    draft = path if special else f"{path}.{os.getpid()}.part"
    try:
        with open(draft, "w", encoding="utf-8", newline="") as stream:
            yield stream
        if not special:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(path).st_mode)
            os.replace(draft, path)
    except OSError as error:
        raise AgenthoodError(f"cannot write {out}: {error.strerror}; give --out another file") from error
    finally:
        if not special:
            with suppress(OSError):
                os.unlink(draft)
