"""Counters as StatsD: one fire-and-forget datagram per metric, with no retry, batching or queue."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from agenthood_exporters.counters import Counters, Labels
from agenthood_exporters.datagrams import DatagramSocket, Target, malformed_variables
from agenthood_exporters.schema import METRICS, Metric

if TYPE_CHECKING:
    from datadog.dogstatsd.base import DogStatsd

# Durations beyond this many per push are sampled, with the rate on the wire: a receiver's buffer
# holds about 256 datagrams, and counters must not be crowded out.
MAX_DURATIONS = 64
_UNIFIED_TAGS = {"env": "DD_ENV", "service": "DD_SERVICE", "version": "DD_VERSION"}
_BY_FAMILY: defaultdict[tuple[str, str], list[Metric]] = defaultdict(list)
for _metric in METRICS:
    if _metric.statsd:
        _BY_FAMILY[_metric.family, _metric.kind].append(_metric)


class StatsdExporter:
    def __init__(self, target: Target, flavor: str, dropped: Callable[[str], None]) -> None:
        self._plain = flavor == "plain"
        self._socket = DatagramSocket(target, dropped)  # first, so that a lookup overlaps the import
        self._client = _new_client()
        self._client.socket = self._socket  # type: ignore[assignment]
        if not self._plain:
            values = {tag: os.environ.get(variable, "").strip() for tag, variable in _UNIFIED_TAGS.items()}
            self._client.constant_tags = [f"{tag}:{value[:64]}" for tag, value in values.items() if value]
        self._series = lru_cache(maxsize=8192)(self._name_and_tags)

    def push(self, increments: Counters, lifetime: Counters) -> None:
        """Send counters as increments, which the server adds up, and gauges as lifetime values."""
        client = self._client
        for counters, kind, send in (
            (increments, "counter", client.count),
            (lifetime, "gauge", client.gauge),
        ):
            for family in counters.families:
                for metric in _BY_FAMILY[family, kind]:
                    for labels, value in metric.samples(counters):
                        if value or kind == "gauge":
                            name, tags = self._series(metric.statsd, metric.labels, labels)
                            send(name, value, tags)
        self._push_durations(increments)

    def _push_durations(self, increments: Counters) -> None:
        series = increments.durations
        crowded = sum([sum(durations.values()) for durations in series.values()]) > MAX_DURATIONS
        kind, unit = ("ms", 1e3) if self._plain else ("d", 1e6)
        for (family, labels), durations in series.items():
            total = sum(durations.values())
            kept = min(total, max(MAX_DURATIONS // len(series), 1)) if crowded else total
            for metric in _BY_FAMILY[family, "histogram"]:
                name, tags = self._series(metric.statsd, metric.labels, metric.select(labels))
                for duration_us in _quantiles(durations, total, kept):
                    # The client's public methods would sample again, from the program's own `random`.
                    self._client._report(name, kind, duration_us / unit, tags, kept / total, sampling=False)

    def close(self) -> None:
        self._socket.close()

    def _name_and_tags(self, name: str, keys: Labels, values: Labels) -> tuple[str, list[str]]:
        if not self._plain:  # the client replaces the protocol's separators
            return name, [
                f"{key}:{re.sub(':$', '_', value)}" for key, value in zip(keys, values, strict=True) if value
            ]
        prefix, _, last = name.rpartition(".")
        return ".".join((prefix, *map(_name_part, values), last)), []


def _quantiles(durations: dict[int, int], total: int, kept: int) -> Iterator[int]:
    """`kept` of the durations, evenly spaced by rank."""
    passed = given = 0
    for duration_us in sorted(durations):
        passed += durations[duration_us]
        while (2 * given + 1) * total < 2 * passed * kept:
            given += 1
            yield duration_us


def _name_part(value: str) -> str:
    part = re.sub(r"[^A-Za-z0-9_-]", "_", value) or "none"
    return (
        part if value.isascii() else f"{part}_{zlib.crc32(value.encode()):08x}"
    )  # or such names would merge


def _new_client() -> "DogStatsd":
    # The package builds a global client on import, which raises or logs over a malformed variable.
    empty = [name for name in ("DD_DOGSTATSD_URL",) if os.environ.get(name) == ""]
    hidden = {name: os.environ.pop(name) for name in [*malformed_variables(os.environ), *empty]}
    try:
        from datadog.dogstatsd.base import DogStatsd

        client = DogStatsd(
            host="127.0.0.1",
            port=1,
            disable_telemetry=True,
            origin_detection_enabled=False,
            track_instance=False,
        )
    finally:
        os.environ.update(hidden)
    client.constant_tags = []
    client._external_data = None  # DD_EXTERNAL_ENV would append a field that plain servers reject
    client._enabled = True  # DD_DOGSTATSD_DISABLE would silently overrule agenthood's own setting
    return client
