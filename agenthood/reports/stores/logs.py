"""The index of hosts' logs, brought up to date, with the requests that a report is about."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from agenthood import home
from agenthood.config import Config, load_checked
from agenthood.hosts.logs import notes_on_uncounted
from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.rows import File
from agenthood.hosts.logs.scan import Progress, Survey, file_id, no_progress, scan, survey
from agenthood.hosts.registry import WITH_LOGS, WITH_TOOLS, host_named
from agenthood.measure.prices.book import PriceBook
from agenthood.reports.report import counted
from agenthood.store.ledger.query import Query
from agenthood.store.log_index import projects as usage_projects
from agenthood.store.log_index import writes as usage_writes
from agenthood.store.log_index.index import Index, open_index
from agenthood.store.log_index.query import Selection

_NAMED = 3


class Logs(Selection):
    """The selected requests of an open index, and what a reader must know about the logs behind them."""

    def __init__(
        self, index: Index, config: Config, query: Query, progress: Progress = no_progress, *notes: str
    ) -> None:
        super().__init__(index.db, query, PriceBook(config.prices, config.model_aliases))
        self.index, self.config, self.progress, self.notes = index, config, progress, [*notes]

    @property
    def platforms(self) -> tuple[str, ...]:
        """The hosts that the query is about."""
        return platforms_of(self.query)

    def asking(self, query: Query) -> "Logs":
        """The same index, with another query."""
        return Logs(self.index, self.config, query, self.progress, *self.notes)

    def read_conversations(self) -> None:
        """Bring the events of the selected requests' conversations up to date."""
        platforms = {each.platform for each in self.origins.values()}.intersection(WITH_TOOLS)
        found = survey(sorted(platforms), tools=True, since=self.query.since)
        if "session" in self.query.where:  # its subagents' logs have its id in their paths
            files, named = self.distinct("file"), self.query.where["session"]
            found.files = [
                file
                for file in found.files
                if file_id(file.platform, file.log.path) in files
                or any(map(file.log.path.__contains__, named))
            ]
        scan(self.index, found, self.progress, "Reading conversations")


def platforms_of(query: Query) -> tuple[str, ...]:
    """The hosts that a query names, in the registry's spelling, or else all that have logs."""
    named = (name for names in query.where.get("platform", ()) for name in names.split(","))
    return (*dict.fromkeys(host_named(name, WITH_LOGS, "--platform").value for name in named),) or WITH_LOGS


def opt_out(config: Config) -> str | None:
    """What switches telemetry off. The index is the user's, so the user's own settings count everywhere."""
    if config.telemetry.enabled and config.home != home.user_home():
        config = load_checked(home.user_home())
    return None if config.telemetry.enabled else config.origins.get("telemetry.enabled", config.file)


@contextmanager
def open_logs(config: Config, query: Query, progress: Progress = no_progress) -> Iterator[Logs]:
    """Read what is new in the logs, and select the requests that a query is about."""
    platforms = platforms_of(query)
    if "platform" in query.where:
        query = replace(query, where={**query.where, "platform": platforms})
    found, off = survey(platforms), opt_out(config)
    with open_index(home.user_home(), keep=not off, create=bool(found.files)) as index:
        scan(index, found, progress, "Reading logs")
        notes = _warnings(index, found)
        notes += notes_on_uncounted(platforms, {file.platform for file in found.files})
        if off:
            notes.append(
                f"telemetry is off ({off}): the logs were read for this report, and nothing was kept"
            )
        if not found.files:
            notes.append(f"found no logs of {', '.join(platforms)}; docs/usage.md says where it looks")
        if named := query.where.get("project"):
            query = replace(
                query, where={**query.where, "project": (*(_project(index, each) for each in named),)}
            )
        yield Logs(index, config, query, progress, *notes)


def _project(index: Index, typed: str) -> str:
    """A project's name, from that or from one of its folders, such as `.`."""
    if typed not in (".", "..") and not os.path.dirname(typed):
        return typed
    project = project_at(os.path.abspath(os.path.expanduser(typed)))
    return usage_projects.names(index.db, project).get(project.key, typed)


def _warnings(index: Index, found: Survey) -> list[str]:
    notes = [f"cannot read {path}: {why}" for path, why in found.unreadable[:_NAMED]]
    if len(found.unreadable) > _NAMED:
        notes.append(f"nor {counted(len(found.unreadable) - _NAMED, 'other log')}")
    cursors = usage_writes.cursors(index, (file.id for file in found.files))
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
        if uneven := [file for file in files if cursors[file.id].missing]:
            worst = max(uneven, key=lambda file: abs(cursors[file.id].missing))
            missing = cursors[worst.id].missing
            notes.append(
                f"{platform}: in {counted(len(uneven), 'log')} the host's total differs from the requests "
                f"that it logged; it has {abs(missing):,} tokens {'more' if missing > 0 else 'fewer'} in "
                f"{worst.log.path}"
            )
    return notes
