"""Counters as StatsD: one fire-and-forget datagram per metric, with no retry, batching or queue."""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from agenthood_exporters.counters import Counters, Labels, significant
from agenthood_exporters.datagrams import DatagramSocket, Target
from agenthood_exporters.dogstatsd import new_client
from agenthood_exporters.metric import Metric
from agenthood_exporters.schema import METRICS

# Histogram values beyond this many per push are sampled, with the rate on the wire: a receiver's buffer
# holds about 256 datagrams, and counters must not be crowded out.
MAX_VALUES = 64


class StatsdExporter:
    """Sends increments and gauges to one server. `exported` names the user's labels that are sent."""

    def __init__(
        self, target: Target, flavor: str, dropped: Callable[[str], None], exported: Sequence[str] = ()
    ) -> None:
        self._plain, self._exported = flavor == "plain", exported
        self._socket = DatagramSocket(target, dropped)  # first, so that a lookup overlaps the import
        self._client = new_client(None if self._plain else os.environ)
        self._client.socket = self._socket  # type: ignore[assignment]
        metrics = [without_member(each) if self._plain else each for each in METRICS if each.statsd]
        self._numbers = sorted([each for each in metrics if each.kind != "histogram"], key=_urgency)
        self._histograms = [each for each in metrics if each.kind == "histogram"]
        self._keys = {each.statsd: each.keys(exported) for each in metrics}
        self._series = lru_cache(maxsize=8192)(self._name_and_tags)

    def push(self, increments: Counters, gauges: Counters) -> None:
        """Send counters as increments, which the server adds up, then gauges, then histograms' values."""
        self._socket.begin_push()
        for metric in self._numbers:
            is_gauge = metric.kind == "gauge"
            if metric.family in (counters := gauges if is_gauge else increments).families:
                for labels, value in metric.samples(counters, self._exported):
                    if value or is_gauge:
                        name, tags = self._series(metric.statsd, labels)
                        (self._client.gauge if is_gauge else self._client.count)(name, value, tags)
        self._push_histograms(increments)

    def _push_histograms(self, increments: Counters) -> None:
        series = [
            (metric, labels, sorted(values))
            for metric in self._histograms
            for labels, values in metric.observations(increments, self._exported).items()
        ]
        crowded = sum([len(values) for _, _, values in series]) > MAX_VALUES
        for metric, labels, values in series:
            total, (name, tags) = len(values), self._series(metric.statsd, labels)
            kept = min(total, max(MAX_VALUES // len(series), 1)) if crowded else total
            per_unit = 1000 if self._plain and metric.scale.unit == "s" else metric.scale.per_unit
            for rank in range(kept):  # evenly spaced
                value = significant(values[(2 * rank + 1) * total // (2 * kept)], 6) / per_unit
                # The client's public methods would sample again, from the program's own `random`.
                self._client._report(
                    name, "ms" if self._plain else "d", value, tags, kept / total, sampling=False
                )

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()

    def _name_and_tags(self, name: str, values: Labels) -> tuple[str, list[str]]:
        labels = list(zip(self._keys[name], values, strict=True))
        if not self._plain:  # the client replaces the protocol's separators
            tags = [f"{key}:{re.sub(':$', '_', value)}" for key, value in labels if value]
            return name, [tag for tag in tags if tag not in self._client.constant_tags]
        prefix, _, last = name.rpartition(".")
        if ("seen_by", "server") in labels:  # a tree of its own, so that no wildcard sums the two views
            prefix = prefix.replace(".tool", ".served_tool")
        return ".".join((prefix, *[_name_part(value) for key, value in labels if key != "seen_by"], last)), []


def without_member(metric: Metric) -> Metric:
    """In the plain flavor a label is a part of the name, so one for each model is not split by member."""
    if metric.family == "model" and "model" in metric.by and "nano" not in metric.prometheus:
        return replace(metric, by=("provider", "model"))
    return metric


def _urgency(metric: Metric) -> tuple[bool, bool, bool]:
    """A full buffer drops a push's last datagrams, so runs and cost go first."""
    return (
        metric.kind == "gauge",
        metric.family != "run",
        (metric.family, metric.fields) != ("model", ("cost",)),
    )


def _name_part(value: str) -> str:
    """A label's value inside a name. Without the checksum, names in other scripts would merge."""
    part = re.sub(r"[^A-Za-z0-9_-]", "_", value) or "none"
    return part if value.isascii() else f"{part}_{zlib.crc32(value.encode()):08x}"
