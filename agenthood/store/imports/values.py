"""What the predecessors' files have in common: their text, counts and times."""

import io
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Meta

UNKNOWN = "unknown"
_EPOCH, _END = datetime(1970, 1, 1, tzinfo=UTC), 2**42  # the year 2109

Count = Annotated[int, Meta(ge=0, le=10**12)]
Epoch = Annotated[int, Meta(ge=0, le=_END)]
Moment = Annotated[datetime, Meta(tz=True)]


def epoch_ms(moment: datetime) -> int:
    """A time in epoch milliseconds, if it is a plausible one."""
    if not 0 <= (ts := (moment - _EPOCH) // timedelta(milliseconds=1)) <= _END:
        raise ValueError("its time is out of range")
    return ts


def open_text(path: Path) -> io.TextIOWrapper:
    """Open a file in any encoding that JSON allows. A byte that is not text becomes U+FFFD."""
    stream = path.open("rb")
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")
