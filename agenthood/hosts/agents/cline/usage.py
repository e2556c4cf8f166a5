"""Cline: the sessions of its command line and its newer extension, and the older extension's tasks."""

import os
from collections.abc import Iterator

from msgspec import Raw

from agenthood.hosts.agents.cline import tasks
from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.readers import Document, Log, roots, under
from agenthood.hosts.logs.records import Count, Record, Request, cache_inside, digest, seller
from agenthood.hosts.logs.siblings import above, settings_at
from agenthood.hosts.settings.values import text_in

_ENDING = ".messages.json"


class Metrics(Record, rename="camel"):
    """The input has the cache in it."""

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
    """A fork copies messages under their ids."""

    RECORD = Thread

    def take(self, thread: Thread, path: str) -> Iterator[Request]:
        session, name = os.path.basename(above(path, 1)), os.path.basename(path).removesuffix(_ENDING)
        about = settings_at(above(path, 1), f"{session}.json")
        for message in (each for raw in thread.messages for each in self.decode(raw, Message)):
            if not (counts := message.metrics):
                continue
            model = message.model_info or Model(text_in(about, "model"))
            cache = counts.cache_read_tokens, counts.cache_write_tokens
            request = Request(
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
    """Cline's data folder is the same on every system."""
    for data in roots("CLINE_DATA_DIR", *(f"{root}/data" for root in roots("CLINE_DIR", "~/.cline"))):
        yield from under(os.path.join(data, "tasks"), tasks.FILE, tasks.Task)
        for sessions in roots("CLINE_SESSION_DATA_DIR", f"{data}/sessions"):
            yield from under(sessions, f"*{_ENDING}", Messages)
    yield from tasks.in_extension("saoudrizwan.claude-dev", tasks.Task)
