"""docs/metrics.md, from the schema."""

from agenthood.model import MAX_NAME_BYTES
from agenthood_exporters.counters import BUCKETS_US, MAX_ROWS, OTHER
from agenthood_exporters.schema import BUCKETS, DIRECTIONS, METRICS, Metric
from agenthood_exporters.statsd import MAX_DURATIONS

_HEADINGS = {
    "run": "Runs",
    "model": "Model calls",
    "tool": "Tools",
    "tool_defs": "Tools",
    "hook": "Hooks",
    "turn": "Coding agents",
    "host": "Coding agents",
    "budget": "Budgets and health",
    "fault": "Budgets and health",
}
_LABELS = {
    "member": "The run's name. Empty outside a run, and for the overall budget.",
    "provider": "Who served the model, such as `anthropic`.",
    "model": "The model's name.",
    "bucket": f"One of {', '.join(f'`{name}`' for name in BUCKETS)}. They never overlap.",
    "server": "The MCP server or connector. Empty for a plain function.",
    "tool": "The tool's name.",
    "direction": "`{}` for arguments and payloads, `{}` for results and replies.".format(*DIRECTIONS),
    "event": "The hook's event, such as `PreToolUse`.",
    "platform": "The coding agent, such as `claude-code`.",
    "period": "`daily` or `monthly`.",
    "place": "The part of agenthood, such as `ledger`, `statsd` or `spans`.",
}
_BOUNDS = ", ".join(f"{bound / 1e6:g}" for bound in BUCKETS_US)
_INTRODUCTION = """\
<!-- Generated from exporters/agenthood_exporters/schema.py by `python -m exporters.dashboards.source`. -->
# Metric reference

Every metric that agenthood exports. Tool, hook and coding-agent figures are other views of what models
read and write, so never add them to model tokens or cost.
"""
_RULES = f"""\
## On the wire

| | Prometheus | StatsD, flavor `datadog` | StatsD, flavor `plain` |
|---|---|---|---|
| Counter | The ledger's lifetime total | An increment, type `c` | An increment, type `c` |
| Gauge | The current value | The same, type `g` | The same, type `g` |
| Histogram | Buckets, in seconds | Type `d`, in seconds | Type `ms`, in milliseconds |
| Labels | Labels | Tags | In the name, before its last part: `agenthood.member.the-scribe.invocations` |
| Empty label | An empty value | No tag | `none` |

- A series with no data is left out. StatsD also leaves out increments of zero.
- Gauges describe one home. [Containers and fleets](fleets.md) says how to aggregate them.
- Metrics with no StatsD name are served only when `metricsExport.hostUsage` is `true`.
- Histogram buckets end at {_BOUNDS} seconds.
- Past {MAX_DURATIONS} durations in one push, StatsD durations are sampled, with the rate on the wire.
- A label value has at most {MAX_NAME_BYTES} bytes. A longer one is cut and ends in a checksum.
- Runs, model calls, tools, definitions and hooks each keep {MAX_ROWS:,} label combinations. Later ones are
  added up under `{OTHER}`, so totals stay right.
"""


def page() -> str:
    tables: dict[str, list[str]] = {heading: [] for heading in _HEADINGS.values()}
    for metric in METRICS:
        tables[_HEADINGS[metric.family]].append(_row(metric))
    head = "| Prometheus | StatsD | Type | Labels | Meaning |\n|---|---|---|---|---|\n"
    sections = [f"## {heading}\n\n{head}{''.join(rows)}" for heading, rows in tables.items()]
    used = dict.fromkeys(label for metric in METRICS for label in metric.labels)
    labels = "".join(f"| `{label}` | {_LABELS[label]} |\n" for label in used)
    sections.append(f"## Labels\n\n| Label | Value |\n|---|---|\n{labels}")
    return "\n".join([_INTRODUCTION, *sections, _RULES])


def _row(metric: Metric) -> str:
    statsd = f"`{metric.statsd}`" if metric.statsd else "none"
    return (
        f"| `{metric.prometheus}` | {statsd} | {metric.kind} | {', '.join(metric.labels)} | {metric.help} |\n"
    )
