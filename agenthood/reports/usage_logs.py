"""The index of hosts' logs, brought up to date, with the turns that a report is about."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

from agenthood import home
from agenthood.config import Config, load_checked
from agenthood.hosts.registry import WITH_LOGS
from agenthood.measure.prices import PriceBook, Rates
from agenthood.reports.report import counted
from agenthood.sources.logs.rows import File
from agenthood.sources.logs.scan import Progress, Survey, no_progress, scan, survey
from agenthood.store import usage_writes
from agenthood.store.calendar import FOREVER
from agenthood.store.usage_index import Index, Label, open_index

_NAMED = 3


class Selection(NamedTuple):
    since: int = 0
    until: int = FOREVER
    platforms: tuple[str, ...] = WITH_LOGS
    zone: tzinfo | None = None
    project: str | None = None
    session: str | None = None  # the start of an id is enough

    def admits(self, label: Label) -> bool:
        return (
            label.platform in self.platforms
            and self.project in (None, label.project)
            and label.session.startswith(self.session or "")
        )


@dataclass
class Logs:
    index: Index
    config: Config
    selection: Selection
    progress: Progress = no_progress
    notes: list[str] = field(default_factory=list)

    @cached_property
    def prices(self) -> PriceBook:
        return PriceBook(self.config.prices)

    @cached_property
    def labels(self) -> dict[int, Label]:
        """Those that are selected."""
        return {key: label for key, label in self.index.labels().items() if self.selection.admits(label)}

    @cached_property
    def own_rates(self) -> dict[int, Rates]:
        """By label, where the user's prices replace the list's."""
        found = ((key, self.prices.own(each.provider, each.model)) for key, each in self.labels.items())
        return {key: rates for key, rates in found if rates} if self.config.prices else {}


def opt_out(config: Config) -> str | None:
    """What switches telemetry off. The index is the user's, so the user's own settings count everywhere."""
    if config.telemetry.enabled and config.home != home.user_home():
        config = load_checked(home.user_home())
    return None if config.telemetry.enabled else config.origins.get("telemetry.enabled", config.file)


@contextmanager
def open_logs(config: Config, selection: Selection, progress: Progress = no_progress) -> Iterator[Logs]:
    found, off = survey(selection.platforms), opt_out(config)
    with open_index(home.user_home(), keep=not off, create=bool(found.files)) as index:
        scan(index, found, progress, "Reading logs")
        notes = _warnings(index, found)
        if off:
            notes.append(
                f"telemetry is off ({off}): the logs were read for this report, and nothing was kept"
            )
        if not found.files:
            notes.append(
                f"found no logs of {', '.join(selection.platforms)}; docs/usage.md says where it looks"
            )
        yield Logs(index, config, selection, progress, notes)


def _warnings(index: Index, found: Survey) -> list[str]:
    notes = [f"cannot read {path}: {why}" for path, why in found.unreadable[:_NAMED]]
    if len(found.unreadable) > _NAMED:
        notes.append(f"nor {counted(len(found.unreadable) - _NAMED, 'other log')}")
    cursors = usage_writes.cursors(index)
    by_platform: defaultdict[str, list[File]] = defaultdict(list)
    for file in found.files:
        if file.id in cursors:
            by_platform[file.platform].append(file)
    for platform, files in sorted(by_platform.items()):
        empty = [file for file in files if not cursors[file.id].found]
        if len(empty) < len(files):
            empty = [file for file in empty if not file.log.reader.SPARSE]
        if empty:
            notes.append(
                f"{platform}: no usage in {len(empty):,} of {counted(len(files), 'log file')}, such as "
                f"{empty[-1].log.path}; if a model answered there, its format is not known"
            )
        if damaged := [file for file in files if cursors[file.id].bad]:
            records = counted(sum(cursors[file.id].bad for file in damaged), "unreadable record")
            notes.append(f"{platform}: skipped {records}, the latest in {damaged[-1].log.path}")
    return notes
