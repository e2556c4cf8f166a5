"""Zed's own agent: a row for each thread, with one growing sum in packed JSON."""

import os
import sqlite3
from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.readers import Database, Found, Log, data_home, unpack
from agenthood.hosts.logs.records import Count, Record, Request, digest, epoch_ms, root_of, seller
from agenthood.records import Usage


class Counts(Record):
    """The four do not overlap, and a zero is left out."""

    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0

    def buckets(self) -> tuple[int, int, int, int]:
        """In the order of `Usage`."""
        cache = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return self.input_tokens or 0, *cache, self.output_tokens or 0


class Model(Record):
    """The thread's latest model."""

    provider: str | None = None
    model: str = ""


class Thread(Record):
    """Some releases left the sum empty, and kept only the last request of each turn."""

    cumulative_token_usage: Counts = field(default_factory=Counts)
    request_token_usage: dict[str, Counts] | list[Counts] = field(default_factory=list)
    model: Model | None = None


class Row(Record):
    """A row of `threads`, without its data."""

    id: str
    updated_at: datetime
    created_at: datetime | None = None
    parent_id: str | None = None
    folder_paths: str | None = None


class Threads(Database):
    """Only the threads that changed are unpacked."""

    RECORD = Thread

    newest: int = 0

    def query(self, db: sqlite3.Connection) -> Iterator[list[Found]]:
        rows = self.table(db, "threads", Row)
        parents = {row.id: row.parent_id for row in rows if row.parent_id}
        for row in (each for each in rows if epoch_ms(each.updated_at) > self.newest):
            for kind, data in db.execute(
                "SELECT data_type, CAST(data AS BLOB) FROM threads WHERE id = ?", [row.id]
            ):
                if (text := unpack(data) if kind == "zstd" else data) is None:
                    self.bad += 1
                else:
                    yield [_request(row, root_of(row.id, parents), thread) for thread in self.decode(text)]
        self.newest = max((epoch_ms(row.updated_at) for row in rows), default=0)


def logs() -> Iterator[Log]:
    """The one database, on Linux, as a Flatpak, on macOS and on Windows."""
    windows = os.path.join(os.environ.get("LOCALAPPDATA") or "~/AppData/Local", "Zed")
    for folder in (
        f"{data_home()}/zed",
        "~/.var/app/dev.zed.Zed/data/zed",
        "~/Library/Application Support/Zed",
        windows,
    ):
        yield Log(os.path.join(os.path.expanduser(folder), "threads", "threads.db"), Threads)


def _request(row: Row, session: str, thread: Thread) -> Request:
    turns, model = thread.request_token_usage, thread.model or Model()
    parts = [each.buckets() for each in (turns.values() if isinstance(turns, dict) else turns)]
    fresh, read, write, output = (sum(part[at] for part in parts) for at in range(4))
    whole = thread.cumulative_token_usage.buckets()
    partial = sum(whole) < fresh + read + write + output
    return Request(
        digest(f"zed {row.id}"),
        epoch_ms(row.created_at or row.updated_at),
        Usage(fresh, read, write, output) if partial else Usage(*whole),
        seller(model.provider),
        model.model.removesuffix("-latest").removesuffix("-thinking")
        if "claude" in model.model
        else model.model,
        session,
        project_at((row.folder_paths or "").partition("\n")[0]),
        row.id if row.parent_id else "",
        epoch_ms(row.updated_at),  # the latest reading wins
        partial=int(partial),
        summed=len(parts) or 1,
    )
