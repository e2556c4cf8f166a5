"""Cursor: its own files have no token counts, so this reads the usage file that its dashboard exports."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from agenthood import home
from agenthood.hosts.logs.readers import Found, Log, Reader, read_whole, under
from agenthood.hosts.logs.records import LoggedRequest, at_speed, digest, epoch_ms
from agenthood.hosts.paths import roots
from agenthood.records import NANO, Usage

VARIABLE = "AGENTHOOD_CURSOR_USAGE"
# Headings without their spaces and signs. The four do not overlap, whatever the first two suggest.
_BUCKETS = ("inputwocachewrite", "cacheread", "inputwcachewrite", "outputtokens")
_NEEDED = {"date", "model", *_BUCKETS}
_COUNT = re.compile(r"(\d{1,3}([,.'’\s])\d{3}(?:\2\d{3})*|\d{0,13})(?:[.,]0+)?")
_EFFORT = re.compile(r"-(?:thinking|minimal|low|medium|x?high)(?=-|$)")
_CLAUDE = re.compile(r"claude-([4-9](?:\.\d)?)-(opus|sonnet|haiku)(?:-max)?")

Row = dict[str, str]


class Export(Reader):
    """One downloaded file. Downloads overlap, and a row stands for all the requests of one turn."""

    def read(self, path: str) -> Iterator[list[Found]]:
        found: list[Found] = []
        seen: Counter[str] = Counter()
        stated = counted = 0
        for line, row in _rows(path):
            try:
                fresh, read, write, output = (_count(row[name]) for name in _BUCKETS)
                ts, usage = _time(row["date"]), Usage(fresh, read, write, output)
                stated += _count(row.get("totaltokens", "")) or sum(usage[:4])
            except ValueError as error:
                if not found:  # the whole column is probably so
                    raise OSError(0, f"line {line}: {error}; use the file as Cursor exports it") from None
                self.bad += 1
                continue
            counted += sum(usage[:4])
            seen[name := f"{ts} {row['model']}"] += 1
            key = digest(f"cursor {name} {seen[name]}")
            model, billed = at_speed(_model(row["model"]), usage)
            found.append(
                LoggedRequest(
                    key, ts, billed, "", model, "", rank=sum(usage[:4]), summed=1, charge=_cost(row)
                )
            )
        self.missing = stated - counted
        yield found


def folder() -> str:
    """Where the user puts the downloads."""
    return os.path.join(home.user_home(), "cursor")


def logs() -> Iterator[Log]:
    """The downloads in agenthood's home, or the files and folders that the variable lists."""
    for path in roots(VARIABLE, folder()):
        yield from [Log(path, Export)] if os.path.isfile(path) else under(path, "*.[cC][sS][vV]", Export)


def note(named: bool) -> str | None:
    """How to get Cursor counted, if the report names it or it is in use here."""
    if (named or os.path.exists(os.path.expanduser("~/.cursor"))) and not os.path.exists(folder()):
        return f"cursor logs no token counts; export the usage CSV from its dashboard into {folder()}"
    return None


def _rows(path: str) -> Iterator[tuple[int, Row]]:
    """The rows under the header, with their line numbers, also as a spreadsheet saves the file again."""
    data = read_whole(path)
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            names = next(filter(_NEEDED.issubset, map(_headings, reader)), None)
            for cells in reader if names else ():
                row = dict.fromkeys(_NEEDED, "?")
                row.update(zip(names or (), map(str.strip, cells), strict=False))
                if re.search(r"\d", row["date"]) or row["model"].lower() not in ("", "?", "model"):
                    yield reader.line_num, row  # not an empty row, a total, a note or the header again
            if names:
                return
    except csv.Error as error:
        raise OSError(0, f"it is not CSV: {error}") from None
    raise OSError(
        0, "it lacks the columns Date, Model, Input, Cache Read and Output of Cursor's usage export"
    )


def _headings(cells: list[str]) -> list[str]:
    names = (re.sub(r"[\W_]", "", cell.lower()) for cell in cells)
    return ["outputtokens" if name == "output" else name for name in names]


def _time(text: str) -> int:
    try:
        return epoch_ms(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise ValueError(f"the date {text[:40]!r} is not like 2026-04-02T08:15:00Z") from None


def _count(text: str) -> int:
    if not (match := _COUNT.fullmatch("" if text == "-" else text)):
        raise ValueError(f"{text[:40]!r} is not a count of tokens")
    return int(re.sub(r"\D", "", match[1]) or 0)


def _cost(row: Row) -> int | None:
    """Cursor's own figure, which is in whole cents. Where it gives none, the list price stands."""
    if re.search(r"no charge|not charged", row.get("kind", ""), re.IGNORECASE):
        return 0
    with suppress(ValueError):  # such as "Included"
        if 0 < (dollars := float(row.get("cost", "").strip("$ ").replace(",", "."))) < 10**6:
            return round(dollars * NANO)
    return None


def _model(name: str) -> str:
    """The maker's name for it: `claude-4.5-sonnet-thinking` is `claude-sonnet-4.5`."""
    name = name.lower()
    if not name.startswith(("claude", "gpt", "gemini")):
        return name
    return _CLAUDE.sub(r"claude-\2-\1", _EFFORT.sub("", name))
