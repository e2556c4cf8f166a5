"""The only input that the renderers take: integers, under bounded labels."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

Labels = tuple[str, ...]
Fields = defaultdict[str, int]

# Each family of counters, with its labels.
FAMILIES: dict[str, Labels] = {
    "run": ("member",),
    "tool": ("member", "server", "tool"),
    "tool_defs": ("member", "server", "tool"),
    "hook": ("server", "event"),
    "model": ("member", "provider", "model"),
    "turn": ("platform", "model"),
    "host": ("platform", "model"),
    "budget": ("member", "period"),
    "fault": ("place", "error"),
}
MAX_ROWS = 2000  # label combinations per family; later ones are added up under OTHER
OTHER = "other"
BUCKETS_US = (
    1_000,
    10_000,
    50_000,
    250_000,
    1_000_000,
    2_500_000,
    10_000_000,
    60_000_000,
    300_000_000,
    1_800_000_000,
)
BUCKET_FIELDS = (*(f"le_{bound}" for bound in BUCKETS_US), "le_inf")


class Counters:
    """Rows of named integers by family and labels. Durations are microseconds, money is nano-dollars."""

    def __init__(self) -> None:
        self.families: defaultdict[str, dict[Labels, Fields]] = defaultdict(dict)
        # StatsD takes durations one by one. Three digits of each keep this small however long a run is.
        self.durations: defaultdict[tuple[str, Labels], defaultdict[int, int]] = defaultdict(
            lambda: defaultdict(int)
        )

    def row(self, family: str, labels: Labels) -> Fields:
        rows = self.families[family]
        if (fields := rows.get(labels)) is None:
            fields = rows[labels] = defaultdict(int)
        return fields

    def observe(self, family: str, labels: Labels, duration_us: int) -> None:
        fields = self.row(family, labels)
        fields["duration_us"] += duration_us
        fields["observed_us"] += duration_us
        fields[BUCKET_FIELDS[bisect_left(BUCKETS_US, duration_us)]] += 1
        self.durations[family, labels][significant(duration_us, 3)] += 1

    def rows(self, family: str) -> dict[Labels, Fields]:
        return self.families.get(family, {})

    def __iter__(self) -> Iterator[tuple[str, Labels, Fields]]:
        for family, rows in self.families.items():
            for labels, fields in rows.items():
                yield family, labels, fields


class LabelLimit:
    """Admits the first `MAX_ROWS` label combinations of each family."""

    def __init__(self) -> None:
        self._known: defaultdict[str, set[Labels]] = defaultdict(set)

    def __call__(self, family: str, labels: Labels) -> Labels:
        known = self._known[family]
        if labels not in known:
            if len(known) >= MAX_ROWS:
                return (OTHER,) * len(labels)
            known.add(labels)
        return labels


def significant(value: int, digits: int) -> int:
    return round(value, digits - len(str(value)))
