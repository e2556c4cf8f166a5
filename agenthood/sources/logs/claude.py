"""Claude Code: one line per content block, each with the usage so far."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Raw

from agenthood.model import Usage
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Lines, Log, Reader, roots, under
from agenthood.sources.logs.records import NO_PROJECT, Count, Record, Request, digest, epoch_ms
from agenthood.store.usage_projects import Project

_MOST_BYTES_PER_TOKEN, _BLOCK_BYTES = 12, 40


class CacheSplit(Record):
    ephemeral_5m_input_tokens: Count = 0
    ephemeral_1h_input_tokens: Count = 0


class ServerTools(Record):
    web_search_requests: Annotated[int, Meta(ge=0, le=10**6)] | None = 0


class Counts(Record):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_creation: CacheSplit | None = None
    server_tool_use: ServerTools | None = None
    speed: str | None = None
    iterations: "list[Counts] | None" = None
    type: str | None = None  # of an iteration, with the next
    model: str | None = None

    def buckets(self) -> Usage:
        write, hour = self.cache_creation_input_tokens or 0, 0
        if split := self.cache_creation:
            hour = split.ephemeral_1h_input_tokens or 0
            write = max(write, hour + (split.ephemeral_5m_input_tokens or 0))
        searches = self.server_tool_use.web_search_requests if self.server_tool_use else 0
        return Usage(
            self.input_tokens or 0,
            self.cache_read_input_tokens or 0,
            write,
            self.output_tokens or 0,
            hour,
            0,
            (("web_searches", searches),) if searches else (),
            (("speed", "fast"),) if self.speed == "fast" else (),
        )


class Message(Record):
    id: str | None = None
    model: str | None = None
    content: Raw = Raw()
    stop_reason: str | None = "absent"
    usage: Counts | None = None

    def rank(self, counts: Counts) -> int:
        """The largest copy wins, and then a finished one. An odd rank marks an output count that is too low.

        That is the count in a stream's first event, which stays if no later line brings the final one.
        """
        output = counts.output_tokens or 0
        cached = (counts.cache_read_input_tokens or 0) + (counts.cache_creation_input_tokens or 0)
        rank = ((counts.input_tokens or 0) + cached + output) * 4
        if self.stop_reason is not None:
            return rank + 2
        return rank + (len(self.content) > output * _MOST_BYTES_PER_TOKEN + _BLOCK_BYTES)


class Entry(Record, rename="camel"):
    timestamp: datetime | None = None
    session_id: str | None = None
    request_session_id: str | None = None  # in a fork's copy, the session that made the request
    request_id: str | None = None
    uuid: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = False
    cwd: str | None = None
    git_branch: str | None = None
    message: Message | None = None

    @property
    def branch(self) -> str:
        """Outside a repository, and with no branch checked out, the log says HEAD."""
        return "" if self.git_branch == "HEAD" else self.git_branch or ""


class Progress(Record, rename="camel"):
    agent_id: str | None = None
    message: Entry | str | None = None


class Line(Entry):
    data: Progress | None = None


class Transcript(Lines):
    RECORD = Line
    NEEDLES = (b'put_tokens"',)

    project: Project = NO_PROJECT

    def sift(self, lines: list[Line]) -> list[Line]:
        """Of a response's lines in a row, only the best."""
        kept: list[Line] = []
        response, best = None, 0
        for line in lines:
            if (message := line.message) and message.usage and line.request_id and line.timestamp:
                same, rank = (message.id, line.request_id, line.is_sidechain), message.rank(message.usage)
                if same == response:
                    if rank > best:
                        kept[-1], best = line, rank
                    continue
                response, best = same, rank
            else:
                response = None
            kept.append(line)
        return kept

    def take(self, line: Line, path: str) -> list[Request]:
        entry: Entry = line
        if line.data and isinstance(line.data.message, Entry):  # a subagent's line, inside its parent's log
            entry = line.data.message
            entry.is_sidechain, entry.agent_id = True, line.data.agent_id or entry.agent_id
            entry.session_id, entry.timestamp = line.session_id, entry.timestamp or line.timestamp
        message = entry.message
        if message is None or message.usage is None or message.model == "<synthetic>":
            return []
        if entry.timestamp is None:
            self.bad += 1
            return []
        if self.project == NO_PROJECT:
            self.project = project_of(line, path)
        usage, model = message.usage.buckets(), message.model or ""
        session, subagent = whose(entry, path)
        key, mark = identify(entry, message, usage, session, subagent)
        ts, rank = epoch_ms(entry.timestamp), message.rank(message.usage)
        # A subagent may be replaying its parent's response, under a request id of its own.
        duplicate_keys: tuple[int, ...] = () if subagent else (mark,)
        superseded_by: tuple[int, ...] = (mark,) if subagent else ()
        if entry.uuid and not (message.id and entry.request_id):  # then a fork's copy has a key of its own
            copied = digest(f"claude line {entry.uuid}")
            duplicate_keys, superseded_by = (*duplicate_keys, copied), (*superseded_by, copied)
        names = provider_of(model), model, session, self.project, subagent
        found = Request(
            key, ts, usage, *names, rank, duplicate_keys, superseded_by, (), rank & 1, 0, line.branch
        )
        return [found, *_advice(found, message.usage.iterations)] if message.usage.iterations else [found]


def logs() -> Iterator[Log]:
    from agenthood.sources.logs.claude_compactions import Compactions

    return transcripts(Transcript, ("calls.jsonl.record", Compactions))


def transcripts(reader: type[Reader], *more: tuple[str, type[Reader]]) -> Iterator[Log]:
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    for root in roots("CLAUDE_CONFIG_DIR", "~/.claude", f"{config}/claude"):
        yield from under(os.path.join(root, "projects"), "*.jsonl", reader, *more)


def whose(entry: Entry, path: str) -> tuple[str, str]:
    """The session, and the subagent if there is one."""
    session, subagent = _from_path(path)
    if not subagent and entry.is_sidechain:
        subagent = f"agent-{entry.agent_id}" if entry.agent_id else "sidechain"
    return entry.request_session_id or entry.session_id or session, subagent


def identify(entry: Entry, message: Message, usage: Usage, session: str, subagent: str) -> tuple[int, int]:
    """A response's key, and the mark that its replays share."""
    name, request = message.id, entry.request_id
    if not (name and request):
        # Gateways give no request id and reuse message ids, but each request has a prompt of its own size.
        name = f"{name or request or entry.uuid or entry.timestamp} {session} {usage[:3]}"
    return digest(f"claude {name} {request} {not subagent}"), digest(f"claude {name}")


def _advice(found: Request, iterations: list[Counts]) -> Iterator[Request]:
    """An advisor's usage is not in the response's own figures."""
    for at, counts in enumerate(each for each in iterations if each.type == "advisor_message"):
        model = counts.model or ""
        yield Request(
            digest(f"{found.key} advisor {at}"),
            found.ts,
            counts.buckets(),
            provider_of(model),
            model,
            found.session,
            found.project,
            found.subagent,
            found.rank,
            branch=found.branch,
            superseded_by=found.superseded_by,
        )


@lru_cache(maxsize=16)
def _from_path(path: str) -> tuple[str, str]:
    *folders, name = path.removesuffix(".jsonl").split(os.sep)
    inner = folders[len(folders) - folders[::-1].index("projects") :]
    if "subagents" in inner[2:]:
        return inner[1], name
    return name, name if name.startswith("agent-") else ""


@lru_cache(maxsize=64)
def provider_of(model: str) -> str:
    return "anthropic" if model.startswith("claude") else "aws" if "anthropic.claude" in model else ""


def project_of(entry: Entry, path: str) -> Project:
    """`cwd` follows the agent's `cd`. The log's folder spells, with dashes, where the session began."""
    cwd, in_git = entry.cwd, bool(entry.branch)
    spelled = re.sub("[^A-Za-z0-9]", "-", cwd or "")
    for end in re.finditer(r"[/\\]", cwd or ""):
        if f"{os.sep}projects{os.sep}{spelled[: end.start()]}{os.sep}" in path:
            return project_at(end.string[: end.start()], in_git=in_git)
    return project_at(cwd, in_git=in_git)
