"""Claude Code: one line per content block, each with the usage so far."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Raw
from msgspec.structs import astuple, replace

from agenthood.formats.anthropic.usage import AnthropicUsage
from agenthood.formats.billing import Iteration
from agenthood.hosts.agents.claude import files as claude_files
from agenthood.hosts.logs.readers import Found, Lines, Log, Reader, under
from agenthood.hosts.logs.records import (
    COMPACTION,
    NO_PROJECT,
    Count,
    Record,
    Request,
    Total,
    as_name,
    digest,
    epoch_ms,
)
from agenthood.records import Usage
from agenthood.store.log_index.projects import Project

_SIDE_CALLS = "calls.jsonl.record"
_MOST_BYTES_PER_TOKEN, _BLOCK_BYTES = 12, 40


class Message(Record):
    """What the model said, or was told."""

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
    """A line of a transcript."""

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
    """A subagent's line, as its parent's transcript repeats it."""

    agent_id: str | None = None
    message: Entry | str | None = None


class Spent(Record, rename="camel"):
    """One model's tokens in a session's running total."""

    input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count = 0


class Line(Entry):
    """An entry, with what only the reader of usage needs."""

    data: Progress | None = None
    attribution_agent: str | None = None
    start_time: Annotated[int, Meta(ge=0, le=2**62)] | str | None = None
    model_usage: dict[str, Spent] | None = None  # the session's running total, which a fork takes over


class Transcript(Lines):
    """A session's log, or a subagent's."""

    VERSION = 2
    RECORD = Line
    NEEDLES = (b'put_tokens"', b'"modelUsage"')
    DECODE_ALL = True

    project: Project = NO_PROJECT
    subagent_type: str | None = None

    def sift(self, lines: list[Line]) -> list[Line]:
        """Of a response's lines in a row, only the best."""
        kept: list[Line] = []
        response, best, first, counts = None, 0, Message(), AnthropicUsage()
        for line in lines:
            if not ((message := line.message) and message.usage):
                if line.data or line.model_usage:
                    kept.append(line)
                    response = None
                continue
            if line.request_id and line.timestamp:
                if (same := (message.id, line.request_id, line.is_sidechain)) == response:
                    best = best or first.rank(counts)  # most responses have one line, and need no rank here
                    if (rank := message.rank(message.usage)) > best:
                        kept[-1], best = line, rank
                    continue
                response, best, first, counts = same, 0, message, message.usage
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
            self.project, self.subagent_type = (
                claude_files.project_of(line.cwd, path, bool(line.branch)),
                claude_files.subagent_type(path),
            )
        billed = message.usage.billed(message.model or "")
        model, usage, charge = billed[0]
        session, subagent = whose(entry, path)
        key, name = identify(entry, message, usage, session, subagent)
        shared = digest(f"claude {name}")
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
        return with_iterations(request, billed[1:]) if len(billed) > 1 else (request,)


class Half(Record):
    """What was sent in a request outside the conversation, or what came back."""

    model: str | None = None
    usage: AnthropicUsage | None = None


class ModelCall(Record):
    """A request outside the conversation."""

    source: str | None = None
    sent: Half | None = None
    came: Half | None = None


class SideLine(Entry):
    """A line of the file of such requests."""

    attachment: ModelCall | None = None


class Compactions(Lines):
    """Requests to compact, which no transcript has. One line names the model, and a later one the usage."""

    RECORD = SideLine
    NEEDLES = (b'"model_call"',)
    SPARSE = True

    model: str = ""

    def take(self, line: SideLine, path: str) -> Iterator[Request]:
        if (call := line.attachment) is None or call.source != "compact":
            return
        if call.sent:
            self.model = as_name(call.sent.model or "")
        if call.came and call.came.usage and line.timestamp:
            key, ts = digest(f"claude compact {line.uuid} {line.timestamp}"), epoch_ms(line.timestamp)
            (model, usage, charge), *others = call.came.usage.billed(self.model)
            where = (
                whose(line, path)[0],
                claude_files.project_of(line.cwd, path, bool(line.branch)),
                COMPACTION,
            )
            request = Request(key, ts, usage, provider_of(model), model, *where, charge=charge)
            request.branch, request.subagent_type = line.branch, COMPACTION
            yield from with_iterations(request, others)


def logs() -> Iterator[Log]:
    """Every transcript, and the requests to compact them."""
    return transcripts(Transcript, (_SIDE_CALLS, Compactions))


def session_logs(transcript: str) -> list[Log]:
    """One session's transcript, with its subagents' and its compactions."""
    inner = under(
        os.path.join(transcript.removesuffix(".jsonl"), "subagents"),
        "*.jsonl",
        Transcript,
        (_SIDE_CALLS, Compactions),
    )
    return [Log(transcript, Transcript), *inner]


def transcripts(reader: type[Reader], *more: tuple[str, type[Reader]]) -> Iterator[Log]:
    """The transcripts in every folder, each with a reader."""
    for folder in claude_files.folders():
        yield from under(folder, "*.jsonl", reader, *more)


def whose(entry: Entry, path: str) -> tuple[str, str]:
    """The session, and the subagent if there is one."""
    session, subagent = claude_files.owner(path)
    if not subagent and entry.is_sidechain:
        subagent = f"agent-{entry.agent_id}" if entry.agent_id else "sidechain"
    return entry.request_session_id or entry.session_id or session, subagent


def identify(entry: Entry, message: Message, usage: Usage, session: str, subagent: str) -> tuple[int, str]:
    """A response's key, and the name that its replays share."""
    name, request = message.id, entry.request_id
    if not (name and request):
        # Gateways give no request id and reuse message ids, but each request has a prompt of its own size.
        name = f"{name or request or entry.uuid or entry.timestamp} {session} {usage[:3]}"
    return digest(f"claude {name} {request} {not subagent}"), name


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


@lru_cache(maxsize=64)
def provider_of(model: str) -> str:
    """The seller, as far as a model's name tells."""
    return "anthropic" if model.startswith("claude") else "aws" if "anthropic.claude" in model else ""
