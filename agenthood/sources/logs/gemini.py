"""Gemini CLI: messages are written again as they change, and copied from `.json` to `.jsonl` on resume."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath

from msgspec import Raw, field

from agenthood.model import Usage
from agenthood.sources.logs.projects import project_named
from agenthood.sources.logs.readers import Document, Lines, Log, Reader, roots, under
from agenthood.sources.logs.records import Count, Record, Request, digest, epoch_ms


class Tokens(Record):
    input: Count = 0
    cached: Count = 0
    output: Count = 0
    thoughts: Count = 0
    tool: Count = 0
    total: Count = None

    def buckets(self) -> Usage:
        prompt, cached = (self.input or 0) + (self.tool or 0), self.cached or 0
        output = (self.output or 0) + (self.thoughts or 0)
        apart = cached > prompt or self.total == prompt + cached + output
        return Usage(prompt if apart else prompt - cached, cached, 0, output)


class Line(Record, rename="camel"):
    """A header, a message, an update, or the whole of an old session."""

    session_id: str | None = None
    id: str | None = None
    timestamp: datetime | None = None
    model: str | None = None
    tokens: Tokens | None = None
    messages: tuple[Raw, ...] = ()
    update: "Line | None" = field(default=None, name="$set")


class Chat(Reader):
    RECORD = Line

    session: str = ""
    copies: int = 0

    def take(self, line: Line, path: str) -> Iterator[Request]:
        self.session = self.session or line.session_id or ""
        for raw in (line.update or line).messages:
            for message in self.decode(raw):
                yield from self.take(message, path)
        if line.tokens is None:
            return
        if line.timestamp is None:
            self.bad += 1
            return
        self.copies += 1
        project, parent = _folders(path)
        own = self.session or PurePath(path).stem
        yield Request(
            digest(f"gemini {line.id or f'{own} {line.timestamp}'}"),
            epoch_ms(line.timestamp),
            line.tokens.buckets(),
            "google",
            line.model or "",
            parent or own,
            project_named(project),
            own if parent else "",
            rank=self.copies + (path.endswith(".jsonl") << 40),  # the last copy wins
        )


class ChatLines(Chat, Lines):
    NEEDLES = (b'"tokens"', b'"sessionId"')


class ChatDocument(Chat, Document):
    pass


def logs() -> Iterator[Log]:
    for home in roots("GEMINI_CLI_HOME", "~"):
        projects = os.path.join(home, ".gemini", "tmp")
        for project in os.listdir(projects) if os.path.isdir(projects) else ():
            chats = os.path.join(projects, project, "chats")
            yield from (*under(chats, "*.json", ChatDocument), *under(chats, "*.jsonl", ChatLines))


def _folders(path: str) -> tuple[str, str]:
    """The project, and the parent's session if this is a subagent's log."""
    before, _, after = path.rpartition(f"{os.sep}chats{os.sep}")
    project = os.path.basename(before)
    hashed = re.fullmatch("[0-9a-f]{64}", project)  # older versions name the folder by a hash of its path
    return project[:12] if hashed else project, after.partition(os.sep)[0] if os.sep in after else ""
