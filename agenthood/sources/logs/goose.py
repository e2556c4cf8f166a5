"""Goose: one growing row per session, in columns that depend on its version."""

import os
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Database, Found, Log, columns, data_home
from agenthood.sources.logs.records import (
    Count,
    Record,
    Request,
    cache_inside,
    digest,
    epoch_ms,
    seller,
)

_COUNTS = ("input", "cache_read", "cache_write", "output", "total")
_TEXTS = ("id", "created_at", "provider_name", "model_config_json", "working_dir")
_MS_FROM = 10**11  # as seconds, this would be the year 5138


class Model(Record):
    model_name: str = ""


class Session(Record, array_like=True):
    id: str | int
    created: int | str
    provider: str | None
    model: str | None
    directory: str | None
    counts: tuple[Count, Count, Count, Count, Count]


class Sessions(Database):
    RECORD = Model

    rows: int = 0

    def query(self, db: sqlite3.Connection) -> Iterator[list[Found]]:
        present, self.bad = columns(db, "sessions"), 0

        def first(*names: str) -> str:
            return f"coalesce({', '.join(name if name in present else 'NULL' for name in names)}, NULL)"

        counts = [first(f"accumulated_{name}_tokens", f"{name}_tokens") for name in _COUNTS]
        found: list[Found] = []
        for row in db.execute(f"SELECT {', '.join([*map(first, _TEXTS), *counts])} FROM sessions"):
            try:
                found.append(self._request(msgspec.convert((*row[:5], row[5:]), Session, strict=False)))
            except (ValueError, OverflowError):
                self.bad += 1
        yield found

    def _request(self, row: Session) -> Request:
        self.rows += 1
        prompt, read, write, output, total = (count or 0 for count in row.counts)
        usage = cache_inside(prompt, read, write, output)
        models: list[Any] = self.decode(row.model or "{}")
        return Request(
            digest(f"goose {row.id} {row.created}"),
            _time(row.created),
            usage._replace(output=max(output, total - usage.prompt)),  # a surplus is reasoning
            seller(row.provider),
            models[0].model_name if models else "",
            str(row.id),
            project_at(row.directory),
            rank=self.rows,  # the latest reading wins
            summed=1,
        )


def logs() -> Iterator[Log]:
    folders = [f"{data_home()}/goose", "~/Library/Application Support/goose", f"{data_home()}/Block/goose"]
    if root := os.environ.get("GOOSE_PATH_ROOT"):
        folders = [os.path.join(root, "data")]
    for folder in folders:
        if os.path.exists(path := os.path.join(os.path.expanduser(folder), "sessions", "sessions.db")):
            yield Log(os.path.realpath(path), Sessions)


def _time(created: int | str) -> int:
    if isinstance(created, str) and not created.isdigit():
        return epoch_ms(datetime.fromisoformat(created))
    return int(created) * (1 if int(created) >= _MS_FROM else 1000)
