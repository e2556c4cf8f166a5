"""Claude Code: one line per content block, each with the usage so far."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from glob import escape, glob
from itertools import chain
from typing import Annotated

from msgspec import Meta, Raw, json
from msgspec.structs import astuple, replace

from agenthood.formats.anthropic import AnthropicUsage
from agenthood.formats.billing import Iteration
from agenthood.model import Usage
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Found, Lines, Log, Reader, application_data, roots, under
from agenthood.sources.logs.records import (
    NO_PROJECT,
    Count,
    Record,
    Request,
    Total,
    as_name,
    digest,
    epoch_ms,
)
from agenthood.store.usage_projects import Project

_MOST_BYTES_PER_TOKEN, _BLOCK_BYTES = 12, 40


class Message(Record):
    id: str | None = None
    model: str | None = None
    content: Raw = Raw()
    stop_reason: str | None = "absent"
    usage: AnthropicUsage | None = None

    def rank(self, counts: AnthropicUsage) -> int:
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


class Spent(Record, rename="camel"):
    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0


class Line(Entry):
    data: Progress | None = None
    attribution_agent: str | None = None
    start_time: Annotated[int, Meta(ge=0, le=2**62)] | str | None = None
    model_usage: dict[str, Spent] | None = None  # the session's running total, which a fork takes over


class Sidecar(Record, rename="camel"):
    agent_type: str = ""


class Transcript(Lines):
    """A session's log, or a subagent's."""

    VERSION = 2
    RECORD = Line
    NEEDLES = (b'put_tokens"', b'"modelUsage"')

    project: Project = NO_PROJECT
    subagent_type: str | None = None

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

    def take(self, line: Line, path: str) -> Sequence[Found]:
        entry: Entry = line
        if line.data and isinstance(line.data.message, Entry):  # a subagent's line, inside its parent's log
            entry = line.data.message
            entry.is_sidechain, entry.agent_id = True, line.data.agent_id or entry.agent_id
            entry.session_id, entry.timestamp = line.session_id, entry.timestamp or line.timestamp
        message = entry.message
        if message is None or message.usage is None or message.model == "<synthetic>":
            return _total(line)
        if entry.timestamp is None:
            self.bad += 1
            return []
        if self.subagent_type is None:
            self.project, self.subagent_type = project_of(line, path), _type_beside(path)
        answer, *others = message.usage.billed(message.model or "")
        model, usage, charge = answer
        session, subagent = whose(entry, path)
        key, shared = identify(entry, message, usage, session, subagent)
        # A subagent may be replaying its parent's response, under a request id of its own.
        duplicate_keys: tuple[int, ...] = () if subagent else (shared,)
        superseded_by: tuple[int, ...] = (shared,) if subagent else ()
        if entry.uuid and not (message.id and entry.request_id):  # then a fork's copy has a key of its own
            copied = digest(f"claude line {entry.uuid}")
            duplicate_keys, superseded_by = (*duplicate_keys, copied), (*superseded_by, copied)
        rank, kind = message.rank(message.usage), subagent and (line.attribution_agent or self.subagent_type)
        request = Request(
            key, epoch_ms(entry.timestamp), usage, provider_of(model), model, session, self.project, subagent,
            rank, duplicate_keys, superseded_by, (), rank & 1, 0, line.branch, kind, charge,
        )  # fmt: skip
        return with_iterations(request, others) if others else (request,)


def logs() -> Iterator[Log]:
    from agenthood.sources.logs.claude_compactions import Compactions

    return transcripts(Transcript, ("calls.jsonl.record", Compactions))


def transcripts(reader: type[Reader], *more: tuple[str, type[Reader]]) -> Iterator[Log]:
    """The logs of Claude Code, and of the Claude desktop app's local agent, each with a reader."""
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    desktop = (
        f"{escape(each)}/Claude/local-agent-mode-sessions/*/*/*/.claude" for each in application_data()
    )
    for root in roots("CLAUDE_CONFIG_DIR", "~/.claude", f"{config}/claude", *chain(*map(glob, desktop))):
        yield from under(os.path.join(root, "projects"), "*.jsonl", reader, *more)


def whose(entry: Entry, path: str) -> tuple[str, str]:
    """The session, and the subagent if there is one."""
    session, subagent = _from_path(path)
    if not subagent and entry.is_sidechain:
        subagent = f"agent-{entry.agent_id}" if entry.agent_id else "sidechain"
    return entry.request_session_id or entry.session_id or session, subagent


def identify(entry: Entry, message: Message, usage: Usage, session: str, subagent: str) -> tuple[int, int]:
    """A response's key, and the duplicate key that its replays share."""
    name, request = message.id, entry.request_id
    if not (name and request):
        # Gateways give no request id and reuse message ids, but each request has a prompt of its own size.
        name = f"{name or request or entry.uuid or entry.timestamp} {session} {usage[:3]}"
    return digest(f"claude {name} {request} {not subagent}"), digest(f"claude {name}")


def with_iterations(request: Request, others: Sequence[Iteration]) -> list[Request]:
    """A response, and what its own figures leave out: advisors, compactions and a model that declined."""
    found = [request]
    for at, (model, usage, _) in enumerate(others):
        own = replace(request, key=digest(f"{request.key} advisor {at}"), partial=0, charge=None)
        own.usage, own.provider, own.model = usage, provider_of(model), model
        own.duplicate_keys = tuple(digest(f"{each} {at}") for each in request.duplicate_keys)
        own.superseded_by = tuple(digest(f"{each} {at}") for each in request.superseded_by)
        found.append(own)
    return found


def _total(line: Line) -> list[Total]:
    if not (line.model_usage and line.session_id):
        return []
    tokens = sum(count or 0 for spent in line.model_usage.values() for count in astuple(spent))
    return [Total(line.session_id, tokens, line.start_time if isinstance(line.start_time, int) else 0)]


def _type_beside(path: str) -> str:
    """A subagent's type, from the file beside its log."""
    with suppress(OSError, ValueError), open(f"{path.removesuffix('.jsonl')}.meta.json", "rb") as stream:
        return as_name(json.decode(stream.read(2**16), type=Sidecar).agent_type)
    return ""


@lru_cache(maxsize=16)
def _from_path(path: str) -> tuple[str, str]:
    *folders, name = "projects", *path.removesuffix(".jsonl").split(os.sep)
    inner = folders[len(folders) - folders[::-1].index("projects") :]
    if "subagents" in inner[2:]:
        return inner[1], name
    return name, name if name.startswith("agent-") else ""


@lru_cache(maxsize=64)
def provider_of(model: str) -> str:
    """The seller, as far as a model's name tells."""
    return "anthropic" if model.startswith("claude") else "aws" if "anthropic.claude" in model else ""


def project_of(entry: Entry, path: str) -> Project:
    """`cwd` follows the agent's `cd`. The log's folder spells, with dashes, where the session began."""
    cwd, in_git = entry.cwd, bool(entry.branch)
    spelled = re.sub("[^A-Za-z0-9]", "-", cwd or "")
    for end in re.finditer(r"[/\\]", cwd or ""):
        if f"{os.sep}projects{os.sep}{spelled[: end.start()]}{os.sep}" in path:
            return project_at(end.string[: end.start()], in_git=in_git)
    return project_at(cwd, in_git=in_git)
