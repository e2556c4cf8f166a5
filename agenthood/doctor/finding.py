"""The result of one check."""

from typing import Literal, NamedTuple

# "note" is something to know that needs no action, or that cannot be proved. Only "fail" fails.
Status = Literal["ok", "note", "warn", "fail"]


class Finding(NamedTuple):
    """What one check found, and the fix if it needs one."""

    status: Status
    detail: str
    fix: str | None = None


def from_problem(message: str) -> Finding:
    """A failure from one of agenthood's own errors, which are worded as "cause; fix"."""
    cause, parted, fix = message.rpartition("; ")
    return Finding("fail", cause, fix) if parted else Finding("fail", *message.rsplit(": ", 1))
