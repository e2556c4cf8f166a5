from contextlib import closing
from pathlib import Path

import pytest

from tests.integrations.clients.provider import Provider

PRICE = {"input": 2, "output": 10, "cacheRead": 0.2, "cacheWrite": 2.5}
INSTRUMENTED = Path(__file__).parent / "programs" / "instrumented.py"


@pytest.fixture
def provider(box):
    """The sandbox's environment has no real key, base URL or tracing in it; this points it at the mock."""
    with closing(Provider()) as server:
        box.env |= server.env
        box.configure(prices={"nova": PRICE})
        yield server


@pytest.fixture
def metered(box, provider):
    """Runs a program's file after `agenthood.instrument()`. Nothing may be said on stderr."""

    def run(script, *arguments, **options):
        done = box.python(INSTRUMENTED, script, *arguments, **options)
        assert done.stderr == ""
        return done.stdout

    return run


@pytest.fixture
def turns(box):
    """The model calls by member, as (fresh, cache read, output, confidence, partial, error)."""

    def read():
        keys = ("input_tokens", "cache_read_tokens", "output_tokens", "confidence", "partial", "error")
        found = {}
        for row in box.steps("model", "model_turn"):
            found.setdefault(row["member"], []).append(tuple(row[key] for key in keys))
        return found

    return read
