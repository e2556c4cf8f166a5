"""The panels of both dashboards, by Prometheus name. The schema gives the StatsD names."""

from typing import Literal, NamedTuple


class Panel(NamedTuple):
    title: str
    shape: Literal["number", "bars", "lines", "top"]
    unit: Literal["count", "dollars", "ratio", "seconds"]
    metric: str  # a counter shows its growth, a gauge its highest value, a histogram its 95th percentile
    by: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    per: str | None = None  # a counter to divide by


RUNS, FAILURES = "agenthood_member_invocations_total", "agenthood_member_failures_total"
CALLS, TOOL_TOKENS = "agenthood_tool_calls_total", "agenthood_tool_tokens_total"
COST, ERRORS = "agenthood_cost_usd_total", "agenthood_telemetry_errors_total"
UNPRICED, BUDGET = "agenthood_model_unpriced_calls_total", "agenthood_budget_used_ratio"
_MEMBER, _TOOL, _OUTPUT = ("member",), ("server", "tool"), (("direction", "output"),)

# fmt: off
SECTIONS = {
    "Overview": (
        Panel("Model cost", "number", "dollars", COST),
        Panel("Model tokens", "number", "count", "agenthood_tokens_total"),
        Panel("Runs", "number", "count", RUNS),
        Panel("Failure rate", "number", "ratio", FAILURES, per=RUNS),
        Panel("Unpriced calls", "number", "count", UNPRICED),
        Panel("Telemetry errors", "number", "count", ERRORS),
    ),
    "Spend": (
        Panel("Cost by member", "bars", "dollars", "agenthood_member_cost_usd_total", _MEMBER),
        Panel("Tokens by bucket", "bars", "count", "agenthood_model_tokens_total", ("bucket",)),
        Panel("Cost by model", "top", "dollars", "agenthood_model_cost_usd_total", ("provider", "model")),
        Panel("Budget used, on the fullest machine", "lines", "ratio", BUDGET, ("member", "period")),
    ),
    "Members": (
        Panel("Runs by member", "bars", "count", RUNS, _MEMBER),
        Panel("Failures by member", "bars", "count", FAILURES, _MEMBER),
        Panel("Failure rate by member", "top", "ratio", FAILURES, _MEMBER, per=RUNS),
        Panel("Run time, 95th percentile", "lines", "seconds", "agenthood_member_duration_seconds", _MEMBER),
    ),
    "Tools (a part of the model tokens and cost above)": (
        Panel("Heaviest tools, in tokens", "top", "count", TOOL_TOKENS, _TOOL),
        Panel("Estimated share of cost", "top", "dollars", "agenthood_tool_cost_share_usd_total", _TOOL),
        Panel("Output tokens per call", "lines", "count", TOOL_TOKENS, _TOOL, _OUTPUT, per=CALLS),
        Panel("Tool errors", "bars", "count", "agenthood_tool_errors_total", _TOOL),
    ),
    "Hooks and agenthood itself": (
        Panel("Hook tokens by event", "bars", "count", "agenthood_hook_tokens_total", ("event",)),
        Panel("Telemetry errors by place", "bars", "count", ERRORS, ("place",)),
    ),
}
# fmt: on
