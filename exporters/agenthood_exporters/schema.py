"""Every metric, once. This table drives StatsD, Prometheus and the reference page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from agenthood_exporters.counters import FAMILIES, Counters, Fields, Labels

NANO = 10**9
OUTCOMES = ("succeeded", "failed", "parked", "cancelled")
BUCKETS = ("input", "cache_read", "cache_write", "output")
DIRECTIONS = ("input", "output")


@dataclass(frozen=True)
class Metric:
    prometheus: str
    statsd: str | None
    help: str
    family: str
    by: Labels  # the family's labels that are kept
    fields: tuple[str, ...] = ()  # added up, unless `split` names a label that tells them apart
    kind: Literal["counter", "gauge", "histogram"] = "counter"
    split: str | None = None
    over: tuple[str, ...] = ()  # a ratio's denominator
    unit: int = 1  # stored units in one exported unit

    @property
    def labels(self) -> Labels:
        return (*self.by, self.split) if self.split else self.by

    @cached_property
    def _places(self) -> list[int]:
        return [FAMILIES[self.family].index(label) for label in self.by]

    def select(self, labels: Labels) -> Labels:
        return tuple([labels[place] for place in self._places])

    def group(self, counters: Counters) -> Mapping[Labels, Fields]:
        """The family's rows, added up over the labels that this metric drops."""
        rows = counters.rows(self.family)
        if self.by == FAMILIES[self.family]:
            return rows
        groups: dict[Labels, Fields] = defaultdict(lambda: defaultdict(int))
        for labels, fields in rows.items():
            group = groups[self.select(labels)]
            for name, value in fields.items():
                group[name] += value
        return groups

    def samples(self, counters: Counters) -> Iterator[tuple[Labels, int | float]]:
        """A counter's or gauge's series. One with no data is left out."""
        for labels, fields in self.group(counters).items():
            present = [name for name in self.fields if name in fields]
            if self.split:
                yield from (((*labels, name), fields[name]) for name in present)
                continue
            total = sum([fields[name] for name in present])
            divisor = self.unit * (sum([fields.get(name, 0) for name in self.over]) if self.over else 1)
            if divisor and (present or self.over):
                yield labels, total if divisor == 1 else total / divisor


_MEMBER, _PROVIDER, _MODEL = ("member",), ("provider",), ("provider", "model")
_TOOL, _HOOK, _HOST, _BUDGET = FAMILIES["tool"], FAMILIES["hook"], FAMILIES["host"], FAMILIES["budget"]

# fmt: off
METRICS = (
    Metric("agenthood_member_invocations_total", "agenthood.member.invocations",
           "Finished runs, whatever their outcome.", "run", _MEMBER, OUTCOMES),
    Metric("agenthood_member_failures_total", "agenthood.member.failures",
           "Runs that failed.", "run", _MEMBER, ("failed",)),
    Metric("agenthood_member_parked_total", "agenthood.member.parked",
           "Runs that stopped to wait for a person.", "run", _MEMBER, ("parked",)),
    Metric("agenthood_member_cancelled_total", "agenthood.member.cancelled",
           "Runs that were cancelled or interrupted.", "run", _MEMBER, ("cancelled",)),
    Metric("agenthood_member_success_rate", "agenthood.member.success_rate",
           "Succeeded over succeeded plus failed, from 0 to 1, over the ledger's lifetime.",
           "run", _MEMBER, ("succeeded",), "gauge", over=("succeeded", "failed")),
    Metric("agenthood_member_duration_ms_avg", "agenthood.member.duration_ms_avg",
           "Mean run time in milliseconds, over the ledger's lifetime.",
           "run", _MEMBER, ("duration_us",), "gauge", over=OUTCOMES, unit=1000),
    Metric("agenthood_member_duration_seconds", "agenthood.member.duration",
           "Run time.", "run", _MEMBER, kind="histogram"),
    Metric("agenthood_member_tokens_total", "agenthood.member.tokens_total",
           "Model tokens by member.", "model", _MEMBER, BUCKETS),
    Metric("agenthood_member_cost_usd_total", "agenthood.member.cost_usd_total",
           "Model cost in US dollars by member.", "model", _MEMBER, ("cost",), unit=NANO),
    Metric("agenthood_provider_cost_usd_total", "agenthood.provider.cost_usd_total",
           "Model cost in US dollars by provider.", "model", _PROVIDER, ("cost",), unit=NANO),
    Metric("agenthood_provider_tokens_total", "agenthood.provider.tokens_total",
           "Model tokens by provider.", "model", _PROVIDER, BUCKETS),
    Metric("agenthood_cost_usd_total", "agenthood.cost_usd_total",
           "Model cost in US dollars. Unpriced calls are not in it.", "model", (), ("cost",), unit=NANO),
    Metric("agenthood_tokens_total", "agenthood.tokens_total",
           "Model tokens. Tool tokens are a part of these and are not added again.", "model", (), BUCKETS),
    Metric("agenthood_model_calls_total", "agenthood.model.calls",
           "Model requests.", "model", _MODEL, ("calls",)),
    Metric("agenthood_model_errors_total", "agenthood.model.errors",
           "Model requests that failed.", "model", _MODEL, ("errors",)),
    Metric("agenthood_model_tokens_total", "agenthood.model.tokens",
           "Model tokens in four disjoint buckets.", "model", _MODEL, BUCKETS, split="bucket"),
    Metric("agenthood_model_cost_usd_total", "agenthood.model.cost_usd_total",
           "Model cost in US dollars by model.", "model", _MODEL, ("cost",), unit=NANO),
    Metric("agenthood_model_unpriced_calls_total", "agenthood.model.unpriced_calls",
           "Model requests with no known price.", "model", _MODEL, ("unpriced",)),
    Metric("agenthood_model_estimated_calls_total", "agenthood.model.estimated_calls",
           "Model requests whose usage is an estimate.", "model", _MODEL, ("estimated",)),
    Metric("agenthood_model_duration_seconds", "agenthood.model.duration",
           "Model request time, where it is known.", "model", _MODEL, kind="histogram"),
    Metric("agenthood_tool_calls_total", "agenthood.tool.calls",
           "Tool calls.", "tool", _TOOL, ("calls",)),
    Metric("agenthood_tool_errors_total", "agenthood.tool.errors",
           "Tool calls that failed.", "tool", _TOOL, ("errors",)),
    Metric("agenthood_tool_tokens_total", "agenthood.tool.tokens",
           "Tokens in tools' arguments and results.", "tool", _TOOL, DIRECTIONS, split="direction"),
    Metric("agenthood_tool_unmeasured_calls_total", "agenthood.tool.unmeasured_calls",
           "Tool calls with a size missing.", "tool", _TOOL, ("unmeasured",)),
    Metric("agenthood_tool_carried_tokens_total", "agenthood.tool.carried_tokens",
           "Tool tokens that later model requests paid for again.", "tool", _TOOL, ("carried",)),
    Metric("agenthood_tool_cost_share_usd_total", "agenthood.tool.cost_share_usd",
           "A tool's estimated share of model cost in US dollars.", "tool", _TOOL, ("cost",), unit=NANO),
    Metric("agenthood_tool_duration_seconds", "agenthood.tool.duration",
           "Tool call time.", "tool", ("server", "tool"), kind="histogram"),
    Metric("agenthood_tool_definition_tokens_total", "agenthood.tool.definition_tokens",
           "Tokens in tool definitions, once per session or run.", "tool_defs", _TOOL, DIRECTIONS),
    Metric("agenthood_hook_calls_total", "agenthood.hook.calls",
           "Hook dispatches.", "hook", _HOOK, ("calls",)),
    Metric("agenthood_hook_errors_total", "agenthood.hook.errors",
           "Hook dispatches that failed.", "hook", _HOOK, ("errors",)),
    Metric("agenthood_hook_tokens_total", "agenthood.hook.tokens",
           "Tokens in hooks' payloads and replies.", "hook", _HOOK, DIRECTIONS, split="direction"),
    Metric("agenthood_hook_duration_seconds", "agenthood.hook.duration",
           "Hook run time.", "hook", _HOOK, kind="histogram"),
    Metric("agenthood_host_turn_tokens_total", "agenthood.host_turn.tokens",
           "Tokens that a coding agent reported to a hook.", "turn", _HOST, BUCKETS, split="bucket"),
    Metric("agenthood_host_usage_tokens_total", None,
           "Tokens in coding agents' own logs.", "host", _HOST, BUCKETS, split="bucket"),
    Metric("agenthood_host_usage_cost_usd_total", None,
           "Cost in US dollars, from coding agents' own logs.", "host", _HOST, ("cost",), unit=NANO),
    Metric("agenthood_host_usage_unpriced_calls_total", None,
           "Turns in coding agents' own logs with no known price.", "host", _HOST, ("unpriced",)),
    Metric("agenthood_budget_used_ratio", "agenthood.budget.used_ratio",
           "The part of a budget that is spent; above 1 it is passed.",
           "budget", _BUDGET, ("spent",), "gauge", over=("limit",)),
    Metric("agenthood_telemetry_errors_total", "agenthood.telemetry.errors",
           "Errors that agenthood swallowed and data that it dropped.", "fault", ("place",), ("count",)),
)
# fmt: on
