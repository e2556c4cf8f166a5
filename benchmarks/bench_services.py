"""What the middleware adds to a request, with and without a call in it, and what reading settings costs."""

import json
from pathlib import Path

from benchmarks.harness import Figure, sandbox

PROGRAMS = Path(__file__).parent / "programs"


def measure():
    with sandbox() as box:
        for name, microseconds in json.loads(box.python(PROGRAMS / "web_requests.py").stdout).items():
            yield Figure(name, microseconds, "µs")
        assert len(box.runs()) == 2000
        box.configure(metricsExport={"type": "statsd", "labels": ["tenant"]}, budgets={"daily": 5})
        yield Figure(
            "Reading a valid config.json, CPU",
            min(float(box.python(PROGRAMS / "read_settings.py").stdout) for _ in range(5)),
            "ms",
        )
