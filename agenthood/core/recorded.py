"""A tool call that one adapter has recorded, as another adapter in the same run may recognise it."""

from typing import NamedTuple

from agenthood.measure.snapshots import Frozen, Snapshot, thaw
from agenthood.records import Step


class RecordedCall(NamedTuple):
    """What a decorator or the MCP client leaves in `RunBuffer.recorded_calls`. It keeps no content."""

    step: Step
    function: str = ""  # the function's own name, which is what frameworks show the model
    arguments: int | None = None  # digests, by which to know a tool that a framework has renamed
    result: int | None = None


def digest(frozen: "Snapshot | None") -> int | None:
    """The hash of text or of compact JSON. None for anything else, and for what is too empty to tell by."""
    value = thaw(frozen) if isinstance(frozen, Frozen) else frozen
    return hash(value) if isinstance(value, (str, bytes)) and len(value) > len("{}") else None
