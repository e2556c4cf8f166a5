"""What a metric is, and how its series come from counters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from agenthood_exporters.counters import DURATION, FAMILIES, LABELLED, Counters, Fields, Labels, Scale

# Names that these metrics use beside the user's labels, or that Prometheus or Datadog give a meaning.
_TAKEN = {
    "member",
    "provider",
    "model",
    "bucket",
    "le",
    "quantile",
    "job",
    "instance",
    "host",
    "device",
    "source",
}


@dataclass(frozen=True)
class Metric:
    """One metric: its names, and how its series come from a family of counters.

    Methods take `exported`, the names of the user's labels that metrics are to have.
    """

    prometheus: str
    statsd: str | None  # its name in OpenTelemetry too
    help: str
    family: str
    by: Labels  # the family's labels that are kept
    fields: tuple[str, ...] = ()  # added up, unless `split` names a label that tells them apart
    kind: Literal["counter", "gauge", "histogram"] = "counter"
    split: str | None = None
    over: tuple[str, ...] = ()  # a ratio's denominator
    unit: int = 1  # stored units in one exported unit
    scale: Scale = DURATION  # a histogram's

    @property
    def labels(self) -> Labels:
        """Its own labels."""
        return self.keys(())

    @cached_property
    def takes_user_labels(self) -> bool:
        """Whether its series have the user's labels. A gauge's do not, since gauges cannot be added up."""
        return self.family in LABELLED and self.kind != "gauge"

    def keys(self, exported: Sequence[str]) -> Labels:
        """The names of a series' labels, in the order of its values."""
        users = user_keys(exported) if self.takes_user_labels else ()
        return (*self.by, *users, self.split) if self.split else (*self.by, *users)

    @cached_property
    def _indexes(self) -> list[int]:
        return [FAMILIES[self.family].index(label) for label in self.by]

    def select(self, labels: Labels, exported: Sequence[str] = ()) -> Labels:
        """A row's values for this metric's labels. A user's label that the row lacks is empty."""
        values = [labels[index] for index in self._indexes]
        if exported and self.takes_user_labels:
            users = dict(label.partition("=")[::2] for label in labels[len(FAMILIES[self.family]) :])
            values += [users.get(name, "") for name in exported]
        return tuple(values)

    def group(self, counters: Counters, exported: Sequence[str] = ()) -> Mapping[Labels, Fields]:
        """The family's rows, added up over the labels that this metric drops."""
        rows = counters.rows(self.family)
        if self.by == FAMILIES[self.family] and self.family not in LABELLED:
            return rows
        wanted = (
            {*self.scale.buckets, self.scale.total}
            if self.kind == "histogram"
            else {*self.fields, *self.over}
        )
        groups: dict[Labels, Fields] = defaultdict(lambda: defaultdict(int))
        for labels, fields in rows.items():
            if present := wanted.intersection(fields):
                group = groups[self.select(labels, exported)]
                for name in present:
                    group[name] += fields[name]
        return groups

    def samples(
        self, counters: Counters, exported: Sequence[str] = ()
    ) -> Iterator[tuple[Labels, int | float]]:
        """A counter's or gauge's series. One with no data is left out."""
        for labels, fields in self.group(counters, exported).items():
            present = [name for name in self.fields if name in fields]
            if self.split:
                yield from (((*labels, name), fields[name]) for name in present)
                continue
            total = sum([fields[name] for name in present])
            divisor = self.unit * (sum([fields.get(name, 0) for name in self.over]) if self.over else 1)
            if divisor and (present or self.over):
                yield labels, total if divisor == 1 else total / divisor

    def histograms(
        self, counters: Counters, exported: Sequence[str] = ()
    ) -> Iterator[tuple[Labels, list[int], float]]:
        """A histogram's series, each with the count of every bucket and the sum."""
        for labels, fields in self.group(counters, exported).items():
            if self.scale.total in fields:
                counts = [fields.get(name, 0) for name in self.scale.buckets]
                yield labels, counts, fields[self.scale.total] / self.scale.per_unit

    def observations(self, counters: Counters, exported: Sequence[str] = ()) -> dict[Labels, list[int]]:
        """A histogram's series, each with its single values in stored units."""
        series: defaultdict[Labels, list[int]] = defaultdict(list)
        for labels, values in counters.observed.get((self.family, self.scale.total), {}).items():
            series[self.select(labels, exported)] += values
        return series


def user_keys(exported: Sequence[str]) -> list[str]:
    """The user's label names in a form that every backend takes, each unlike all others."""
    keys: list[str] = []
    for name in exported:
        key = re.sub(r"[^A-Za-z0-9_]", "_", name)
        while key.lower() in _TAKEN or key in keys or not key[:1].isalpha():
            key = f"label_{key}"
        keys.append(key)
    return keys
