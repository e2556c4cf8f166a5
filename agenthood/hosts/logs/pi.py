"""pi: a fork copies its parent's entries unchanged, and old entries have no id."""

import os
from collections.abc import Iterator
from datetime import datetime

from agenthood.hosts.logs.readers import Lines, Log, roots, under
from agenthood.hosts.logs.records import Count, Record, Turn, digest, epoch_ms, folder_name, seller
from agenthood.measure.usage import Usage


class Counts(Record, rename="camel"):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0


class Message(Record):
    role: str = ""
    provider: str | None = None
    model: str | None = None
    usage: Counts | None = None


class Line(Record, rename="camel"):
    type: str
    timestamp: datetime | None = None
    id: str | None = None
    cwd: str | None = None
    parent_session: str | None = None
    message: Message | None = None


class Session(Lines):
    RECORD = Line
    NEEDLES = (b'"usage"', b'"session"')

    session: str = ""
    project: str = ""
    rank: int = 0

    def take(self, line: Line, path: str) -> Iterator[Turn]:
        ts = epoch_ms(line.timestamp) if line.timestamp else 0
        if line.type == "session":
            self.session, self.project = line.id or "", folder_name(line.cwd)
            self.rank = -(ts or 1) if line.parent_session else 0  # the original, else the oldest fork
        elif (message := line.message) and message.role == "assistant" and (counts := message.usage):
            usage = Usage(
                counts.input or 0, counts.cache_read or 0, counts.cache_write or 0, counts.output or 0
            )
            key, model = digest(f"pi {ts} {message.model} {usage[:4]}"), message.model or ""
            session = self.session or os.path.basename(path).removesuffix(".jsonl")
            yield Turn(key, ts, usage, seller(message.provider), model, session, self.project, rank=self.rank)


def logs() -> Iterator[Log]:
    for root in roots("PI_CODING_AGENT_DIR", "~/.pi/agent"):
        yield from under(os.path.join(root, "sessions"), "*.jsonl", Session)
