"""The only input that the renderers take: integers, under bounded labels."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

Labels = tuple[str, ...]
Fields = defaultdict[str, int]

# Each family of counters, with its labels.
FAMILIES: dict[str, Labels] = {
    "run": ("member",),
    "tool": ("member", "server", "tool", "seen_by"),
    "tool_defs": ("member", "server", "tool", "seen_by"),
    "hook": ("server", "event"),
    "model": ("member", "provider", "model"),
    "attempt": ("member", "provider", "model", "status"),
    "unseen": ("member", "client"),
    "cause": ("member", "cause"),
    "cache_loss": ("member", "reason"),
    "turn": ("platform", "model"),
    "host": ("platform", "model"),
    "budget": ("member", "period"),
    "fault": ("place", "error"),
}
# In these families the user's exported labels follow the family's own, each as "name=value".
LABELLED = ("run", "model")
MAX_ROWS = 2000  # label combinations per family; in later ones, the label that overflows is OTHER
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
    """Bounds each family's label combinations. Past `MAX_ROWS`, only the label that overflows is `other`.

    That is the label with the most values. The next one follows only if the rows double all the same.
    """

    def __init__(self) -> None:
        self._rows: defaultdict[str, set[Labels]] = defaultdict(set)
        self._values: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def __call__(self, family: str, labels: Labels) -> Labels:
        """The labels under which to count."""
        rows = self._rows[family]
        if labels in rows:
            return labels
        if len(rows) >= MAX_ROWS:
            names = _label_names(family, labels)
            for at in sorted(range(len(labels)), key=lambda at: -len(self._values[family, names[at]])):
                other = OTHER if at < len(FAMILIES[family]) else f"{names[at]}={OTHER}"
                labels = (*labels[:at], other, *labels[at + 1 :])
                if labels in rows or len(rows) < 2 * MAX_ROWS:
                    break
        self.admit(family, labels)
        return labels

    def admit(self, family: str, labels: Labels) -> None:
        """Take note of a combination that is in use."""
        self._rows[family].add(labels)
        for name, value in zip(_label_names(family, labels), labels, strict=True):
            self._values[family, name].add(value)


def _label_names(family: str, labels: Labels) -> Labels:
    own = FAMILIES[family]
    return (*own, *(label.partition("=")[0] for label in labels[len(own) :]))


def significant(value: int, digits: int) -> int:
    return round(value, digits - len(str(value)))
