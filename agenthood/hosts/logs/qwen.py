"""Qwen Code: Gemini's usage fields, filled by backends that differ on where reasoning goes."""

import os
from collections.abc import Iterator
from datetime import datetime

from agenthood.hosts.logs.readers import Lines, Log, roots, under
from agenthood.hosts.logs.records import Count, Record, Turn, cache_inside, digest, epoch_ms, folder_name


class Counts(Record, rename="camel"):
    prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0
    total_token_count: Count = 0


class Line(Record, rename="camel"):
    type: str
    timestamp: datetime
    uuid: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    usage_metadata: Counts | None = None


class Chat(Lines):
    RECORD = Line
    NEEDLES = (b"usageMetadata",)

    def take(self, line: Line, path: str) -> Iterator[Turn]:
        if line.type != "assistant" or (counts := line.usage_metadata) is None:
            return
        prompt, output = counts.prompt_token_count or 0, counts.candidates_token_count or 0
        if (counts.total_token_count or 0) > prompt + output:
            output += counts.thoughts_token_count or 0
        usage = cache_inside(prompt, counts.cached_content_token_count, 0, output)
        session = line.session_id or os.path.basename(path).removesuffix(".jsonl")
        key = digest(f"qwen {line.uuid or session} {line.timestamp} {line.model} {usage[:4]}")
        yield Turn(key, epoch_ms(line.timestamp), usage, "", line.model or "", session, folder_name(line.cwd))


def logs() -> Iterator[Log]:
    for root in roots("QWEN_RUNTIME_DIR", *roots("QWEN_HOME", "~/.qwen")):
        found = under(os.path.join(root, "projects"), "*.jsonl", Chat)
        yield from (log for log in found if f"{os.sep}chats{os.sep}" in log.path.removeprefix(root))
