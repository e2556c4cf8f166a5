"""Cline: the sessions of its command line and its newer extension, and the older extension's tasks."""

import os
from collections.abc import Iterator

from msgspec import Raw

from agenthood.formats.values import Count, text_in
from agenthood.hosts.agents.cline import tasks
from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.readers import Document, Log, settings_at, under
from agenthood.hosts.logs.records import LoggedRequest, Record, cache_inside, digest, seller
from agenthood.hosts.paths import above, roots

_ENDING = ".messages.json"


class Metrics(Record, rename="camel"):
    """A request's tokens. The input has the cache in it."""

    input_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    output_tokens: Count = 0


class Model(Record):
    """Who answered."""

    id: str = ""
    provider: str = "unknown"


class Message(Record, rename="camel"):
    """One message. An assistant's has metrics."""

    id: str = ""
    ts: int | None = None
    model_info: Model | None = None
    metrics: Metrics | None = None


class Thread(Record):
    """The messages of a session's lead, or of one of its subagents."""

    messages: tuple[Raw, ...] = ()


class Messages(Document):
    """The messages of one thread. A fork copies them under their ids."""

    RECORD = Thread

    def take(self, thread: Thread, path: str) -> Iterator[LoggedRequest]:
        session, name = os.path.basename(above(path, 1)), os.path.basename(path).removesuffix(_ENDING)
        about = settings_at(above(path, 1), f"{session}.json")
        for message in (each for raw in thread.messages for each in self.decode(raw, Message)):
            if not (counts := message.metrics):
                continue
            model = message.model_info or Model(text_in(about, "model"))
            cache = counts.cache_read_tokens, counts.cache_write_tokens
            request = LoggedRequest(
                digest(f"cline {message.id or session} {message.ts}"),
                message.ts or 0,
                cache_inside(counts.input_tokens, *cache, counts.output_tokens),
                seller(None if model.provider == "unknown" else model.provider),
                model.id,
                session,
                project_at(text_in(about, "cwd")),
                "" if name == session else name,
            )
            if model.provider == "unknown":  # the sum of an older task, carried over when it was resumed
                request.summed, request.superseded_by = 1, (tasks.position_key(session),)
                if not message.ts:
                    continue
            yield request


def logs() -> Iterator[Log]:
    """The sessions and tasks in Cline's data folder, and the tasks in each editor."""
    for data in roots("CLINE_DATA_DIR", *(f"{root}/data" for root in roots("CLINE_DIR", "~/.cline"))):
        yield from under(os.path.join(data, "tasks"), tasks.FILE, tasks.Task)
        for sessions in roots("CLINE_SESSION_DATA_DIR", f"{data}/sessions"):
            yield from under(sessions, f"*{_ENDING}", Messages)
    yield from tasks.in_extension("saoudrizwan.claude-dev", tasks.Task)
