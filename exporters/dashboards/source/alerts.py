"""The Prometheus rules. The long expressions are recorded, so that each alert is short enough to tune."""

from textwrap import indent

from .panels import BUDGET, CALLS, COST, ERRORS, FAILURES, RUNS, TOOL_TOKENS
from .promql import growth

_MEMBER, _TOOL = ("member",), ("server", "tool")
_OUTPUT = f'{TOOL_TOKENS}{{direction="output"}}'
_RECORDED = {
    "member:agenthood_runs:growth30m": growth(RUNS, "30m", _MEMBER),
    "member:agenthood_runs:growth1d": growth(RUNS, "1d", _MEMBER),
    "member:agenthood_runs:growth8d": growth(RUNS, "8d", _MEMBER),
    "member:agenthood_failures:growth30m": growth(FAILURES, "30m", _MEMBER),
    "fleet:agenthood_cost_usd:growth1h": growth(COST, "1h"),
    "tool:agenthood_output_tokens_per_call:mean30m": (
        f"{growth(_OUTPUT, '30m', _TOOL)} / ({growth(CALLS, '30m', _TOOL)} > 0)"
    ),
    "tool:agenthood_output_tokens_per_call:mean_before30m": (
        f"sum by (server, tool) ({_OUTPUT} offset 30m)\n/ sum by (server, tool) ({CALLS} offset 30m)"
    ),
    "place:agenthood_telemetry_errors:growth30m": growth(ERRORS, "30m", ("instance", "place")),
}
# Name, expression, how long it must hold, and summary.
_ALERTS = (
    (
        "AgenthoodMemberFailing",
        "member:agenthood_failures:growth30m / member:agenthood_runs:growth30m > 0.25",
        "0m",
        "{{ $value | humanizePercentage }} of the runs of {{ $labels.member }} failed in 30 minutes.",
    ),
    (
        "AgenthoodSpendHigh",
        "fleet:agenthood_cost_usd:growth1h > 10",
        "0m",
        'Models cost ${{ $value | printf "%.2f" }} in an hour.',
    ),
    (
        "AgenthoodBudgetPassed",
        f"{BUDGET} > 1",
        "0m",
        'The {{ $labels.period }} budget for {{ or $labels.member "all members" }} is passed.',
    ),
    (
        "AgenthoodToolOutputBallooned",
        "tool:agenthood_output_tokens_per_call:mean30m > 2000\n"
        "and tool:agenthood_output_tokens_per_call:mean30m\n"
        "  > 3 * tool:agenthood_output_tokens_per_call:mean_before30m",
        "0m",
        '{{ $labels.tool }} returns {{ $value | printf "%.0f" }} tokens a call, over 3 times its usual.',
    ),
    (
        "AgenthoodTelemetryErrors",
        "place:agenthood_telemetry_errors:growth30m > 0",
        "0m",
        "Telemetry errors in {{ $labels.place }}; run `agenthood doctor` on {{ $labels.instance }}.",
    ),
    (
        "AgenthoodMemberSilent",
        "member:agenthood_runs:growth8d >= 5 unless member:agenthood_runs:growth1d > 0",
        "1h",  # a daily job may be a little late
        "{{ $labels.member }} ran regularly, and has finished no run for over a day.",
    ),
    (
        "AgenthoodDown",
        'up{job="agenthood"} == 0',
        "5m",
        "`agenthood metrics` on {{ $labels.instance }} does not answer, or cannot read its ledger.",
    ),
)


def rules() -> str:
    lines = [
        "# agenthood's alerts, after the series that they read. Tune the thresholds in your own copy.",
        "# `increase()` alone would miss a series' first value, such as the first telemetry error.",
        "groups:",
        "  - name: agenthood",
        "    rules:",
    ]
    for name, expression in _RECORDED.items():
        lines += [f"      - record: {name}", *_expression(expression)]
    for name, expression, duration, summary in _ALERTS:
        lines += ["", f"      - alert: {name}", *_expression(expression), f"        for: {duration}"]
        lines += ["        labels:", "          severity: warning"]
        lines += ["        annotations:", f"          summary: '{summary}'"]
    return "\n".join(lines) + "\n"


def _expression(text: str) -> list[str]:
    return ["        expr: |", indent(text, " " * 10)]
