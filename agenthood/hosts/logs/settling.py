"""Requests whose rows depend on what the index has: ids that repeat, and sums that grow."""

from msgspec.structs import replace

from agenthood.hosts.logs.records import LoggedRequest, as_name, digest
from agenthood.hosts.logs.rows import File
from agenthood.records import Usage
from agenthood.store.calendar import SLOT_MS
from agenthood.store.log_index.index import Index
from agenthood.store.log_index.writes import earlier


def settle(index: Index, request: LoggedRequest, file: File) -> LoggedRequest | None:
    """What to store for a request, if anything."""
    if request.local_id and (holder := earlier(index, request.key)) and holder.file != file.id:
        # A copy has its original's time. Another request with the same id gets a key of its own.
        unlike = holder.session != as_name(request.session) and holder.tokens != request.usage[:4]
        if holder.ts != request.ts or unlike:
            request = replace(request, key=digest(f"{request.key} {request.session} {request.ts}"))
    return request if request.grown_at is None else _growth(index, request, file)


def _growth(index: Index, whole: LoggedRequest, file: File) -> LoggedRequest | None:
    """A sum is kept as a row for each quarter hour in which it was seen to grow. This is its last row."""
    keys, rows = [whole.key], []
    while row := earlier(index, keys[-1]):
        rows.append(row)
        keys.append(digest(f"{whole.key} growth {len(rows)}"))
    if not rows:
        return whole
    ts = whole.grown_at or file.modified // 10**6
    rises = [now - sum(row.tokens[at] for row in rows) for at, now in enumerate(whole.usage[:4])]
    has_grown = any(rises) and min(rises) >= 0  # a count that falls is a correction
    if not has_grown or ts // SLOT_MS <= rows[-1].ts // SLOT_MS:
        ts = rows.pop().ts
    if not rows:
        return whole
    tokens = [max(now - sum(row.tokens[at] for row in rows), 0) for at, now in enumerate(whole.usage[:4])]
    calls = max(whole.summed - sum(row.summed for row in rows), 1)
    usage = Usage._make((*tokens, *whole.usage[4:]))
    return replace(whole, key=keys[len(rows)], ts=ts, usage=usage, summed=calls) if any(tokens) else None
