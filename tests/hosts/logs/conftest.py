import os
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import pytest

from agenthood import config
from agenthood.config.settings import Price
from agenthood.reports.stores.logs import open_logs
from agenthood.reports.usage.report import usage
from agenthood.store.calendar import FOREVER
from agenthood.store.query import Query

NOVA = Price(input=2, output=10, cache_read=0.2, cache_write=2.5, cache_write_1h=4)


class User:
    """A home folder with hosts' logs, and reports on it made in this process."""

    def __init__(self, root):
        self.root, self.prices, self.aliases = root, {"nova": NOVA}, {}
        self.claude = root / ".claude" / "projects" / "-w-shop"
        self.codex = root / ".codex" / "sessions" / "2026" / "04" / "02"
        self.data = root / ".local" / "share"
        self.env = {"HOME": str(root), "AGENTHOOD_HOME": str(root / ".agenthood")}

    @contextmanager
    def settings(self):
        with patch.dict(os.environ, self.env):
            yield replace(config.load_checked(), prices=self.prices, model_aliases=self.aliases)

    def report(self, by="platform", then=None, since=0, until=FOREVER, zone=None, **where):
        query = Query(since, until, {key: (value,) for key, value in where.items()}, zone)
        with self.settings() as settings, open_logs(settings, query) as logs:
            return usage(logs, query, [by, then] if then else [by])

    def buckets(self, **selection):
        totals = self.report(**selection).totals
        return tuple(totals[f"{each}_tokens"] for each in ("input", "cache_read", "cache_write", "output"))

    def tokens(self, by, **selection):
        return {row["name"]: row["total_tokens"] for row in self.report(by, **selection).rows}


@pytest.fixture
def user(tmp_path):
    """The same home as `box` has."""
    return User(tmp_path / "user")


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    return lambda: User(tmp_path_factory.mktemp("user"))
