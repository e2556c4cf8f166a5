"""Every setting, with its default and its rule. Plain dataclasses, which pydantic validates on demand."""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

PROMETHEUS_PORT = 9464


class Invalid(ValueError):
    """A value that has the right type and is still wrong."""

    def __init__(self, key: str, value: object, fix: str) -> None:
        super().__init__(fix)
        self.key, self.value = key, value


def _check_dollars(section: object, *keys: str) -> None:
    for key in keys:
        value = getattr(section, key)
        if value is not None and not (math.isfinite(value) and 0 <= value < 1e9):
            raise Invalid(key, value, "use an amount of US dollars, 0 or more")


@dataclass(frozen=True)
class MetricsExport:
    type: Literal["none", "prometheus", "statsd"] = "none"
    host: str | None = None
    port: int | None = None
    flavor: Literal["datadog", "plain"] = "datadog"
    host_usage: bool = False
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.port is not None and not 0 < self.port < 65536:
            raise Invalid("port", self.port, "use a port from 1 to 65535")
        if self.host and (self.host.count(":") == 1 or not re.fullmatch(r"[\w.:%-]+", self.host)):
            raise Invalid("host", self.host, 'use a host name or IP address alone, with the port in "port"')


@dataclass(frozen=True)
class Otel:
    endpoint: str | None = None

    def __post_init__(self) -> None:
        if not self.endpoint:
            return
        try:
            url = urlsplit(self.endpoint)
            valid = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise Invalid("endpoint", self.endpoint, "use a URL such as http://127.0.0.1:4318")


@dataclass(frozen=True)
class Telemetry:
    enabled: bool = True


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens. A missing cache price falls back to the one before it."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None

    def __post_init__(self) -> None:
        _check_dollars(self, "input", "output", "cache_read", "cache_write", "cache_write_1h")


@dataclass(frozen=True)
class Limits:
    """US dollars per local calendar day and month."""

    daily: float | None = None
    monthly: float | None = None

    def __post_init__(self) -> None:
        _check_dollars(self, "daily", "monthly")


@dataclass(frozen=True)
class Budgets(Limits):
    members: dict[str, Limits] = field(default_factory=dict)

    def each(self) -> list[tuple[str, str, float]]:
        """Every limit as (member, period, dollars). The overall limits have no member."""
        return [
            (member, period, dollars)
            for member, limits in [("", self), *self.members.items()]
            for period in ("daily", "monthly")
            if (dollars := getattr(limits, period)) is not None
        ]


@dataclass(frozen=True)
class Config:
    home: str
    metrics_export: MetricsExport = MetricsExport()
    otel: Otel = Otel()
    telemetry: Telemetry = Telemetry()
    prices: dict[str, Price] = field(default_factory=dict)
    budgets: Budgets = Budgets()
    problems: tuple[str, ...] = ()
    origins: dict[str, str] = field(default_factory=dict)  # "metricsExport.type": its file or variable

    @property
    def file(self) -> str:
        return os.path.join(self.home, "config.json")
