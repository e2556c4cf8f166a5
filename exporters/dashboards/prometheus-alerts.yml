# agenthood's alerts, after the series that they read. Tune the thresholds in your own copy.
# `increase()` alone would miss a series' first value, such as the first telemetry error.
groups:
  - name: agenthood
    rules:
      - record: member:agenthood_runs:growth30m
        expr: |
          sum by (member) (
            (agenthood_member_invocations_total - agenthood_member_invocations_total offset 30m >= 0)
            or (agenthood_member_invocations_total and on (job, instance) up offset 30m == 1)
            or (agenthood_member_invocations_total and count_over_time(agenthood_member_invocations_total[30m])
              < on (job, instance) group_left () sum_over_time(up[30m]))
            or increase(agenthood_member_invocations_total[30m])
          )
      - record: member:agenthood_runs:growth1d
        expr: |
          sum by (member) (
            (agenthood_member_invocations_total - agenthood_member_invocations_total offset 1d >= 0)
            or (agenthood_member_invocations_total and on (job, instance) up offset 1d == 1)
            or (agenthood_member_invocations_total and count_over_time(agenthood_member_invocations_total[1d])
              < on (job, instance) group_left () sum_over_time(up[1d]))
            or increase(agenthood_member_invocations_total[1d])
          )
      - record: member:agenthood_runs:growth8d
        expr: |
          sum by (member) (
            (agenthood_member_invocations_total - agenthood_member_invocations_total offset 8d >= 0)
            or (agenthood_member_invocations_total and on (job, instance) up offset 8d == 1)
            or (agenthood_member_invocations_total and count_over_time(agenthood_member_invocations_total[8d])
              < on (job, instance) group_left () sum_over_time(up[8d]))
            or increase(agenthood_member_invocations_total[8d])
          )
      - record: member:agenthood_failures:growth30m
        expr: |
          sum by (member) (
            (agenthood_member_failures_total - agenthood_member_failures_total offset 30m >= 0)
            or (agenthood_member_failures_total and on (job, instance) up offset 30m == 1)
            or (agenthood_member_failures_total and count_over_time(agenthood_member_failures_total[30m])
              < on (job, instance) group_left () sum_over_time(up[30m]))
            or increase(agenthood_member_failures_total[30m])
          )
      - record: fleet:agenthood_cost_usd:growth1h
        expr: |
          sum (
            (agenthood_cost_usd_total - agenthood_cost_usd_total offset 1h >= 0)
            or (agenthood_cost_usd_total and on (job, instance) up offset 1h == 1)
            or (agenthood_cost_usd_total and count_over_time(agenthood_cost_usd_total[1h])
              < on (job, instance) group_left () sum_over_time(up[1h]))
            or increase(agenthood_cost_usd_total[1h])
          )
      - record: tool:agenthood_output_tokens_per_call:mean30m
        expr: |
          sum by (server, tool) (
            (agenthood_tool_tokens_total{direction="output"} - agenthood_tool_tokens_total{direction="output"} offset 30m >= 0)
            or (agenthood_tool_tokens_total{direction="output"} and on (job, instance) up offset 30m == 1)
            or (agenthood_tool_tokens_total{direction="output"} and count_over_time(agenthood_tool_tokens_total{direction="output"}[30m])
              < on (job, instance) group_left () sum_over_time(up[30m]))
            or increase(agenthood_tool_tokens_total{direction="output"}[30m])
          ) / (sum by (server, tool) (
            (agenthood_tool_calls_total - agenthood_tool_calls_total offset 30m >= 0)
            or (agenthood_tool_calls_total and on (job, instance) up offset 30m == 1)
            or (agenthood_tool_calls_total and count_over_time(agenthood_tool_calls_total[30m])
              < on (job, instance) group_left () sum_over_time(up[30m]))
            or increase(agenthood_tool_calls_total[30m])
          ) > 0)
      - record: tool:agenthood_output_tokens_per_call:mean_before30m
        expr: |
          sum by (server, tool) (agenthood_tool_tokens_total{direction="output"} offset 30m)
          / sum by (server, tool) (agenthood_tool_calls_total offset 30m)
      - record: place:agenthood_telemetry_errors:growth30m
        expr: |
          sum by (instance, place) (
            (agenthood_telemetry_errors_total - agenthood_telemetry_errors_total offset 30m >= 0)
            or (agenthood_telemetry_errors_total and on (job, instance) up offset 30m == 1)
            or (agenthood_telemetry_errors_total and count_over_time(agenthood_telemetry_errors_total[30m])
              < on (job, instance) group_left () sum_over_time(up[30m]))
            or increase(agenthood_telemetry_errors_total[30m])
          )

      - alert: AgenthoodMemberFailing
        expr: |
          member:agenthood_failures:growth30m / member:agenthood_runs:growth30m > 0.25
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the runs of {{ $labels.member }} failed in 30 minutes.'

      - alert: AgenthoodSpendHigh
        expr: |
          fleet:agenthood_cost_usd:growth1h > 10
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: 'Models cost ${{ $value | printf "%.2f" }} in an hour.'

      - alert: AgenthoodBudgetPassed
        expr: |
          agenthood_budget_used_ratio > 1
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: 'The {{ $labels.period }} budget for {{ or $labels.member "all members" }} is passed.'

      - alert: AgenthoodToolOutputBallooned
        expr: |
          tool:agenthood_output_tokens_per_call:mean30m > 2000
          and tool:agenthood_output_tokens_per_call:mean30m
            > 3 * tool:agenthood_output_tokens_per_call:mean_before30m
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.tool }} returns {{ $value | printf "%.0f" }} tokens a call, over 3 times its usual.'

      - alert: AgenthoodTelemetryErrors
        expr: |
          place:agenthood_telemetry_errors:growth30m > 0
        for: 0m
        labels:
          severity: warning
        annotations:
          summary: 'Telemetry errors in {{ $labels.place }}; run `agenthood doctor` on {{ $labels.instance }}.'

      - alert: AgenthoodMemberSilent
        expr: |
          member:agenthood_runs:growth8d >= 5 unless member:agenthood_runs:growth1d > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.member }} ran regularly, and has finished no run for over a day.'

      - alert: AgenthoodDown
        expr: |
          up{job="agenthood"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '`agenthood metrics` on {{ $labels.instance }} does not answer, or cannot read its ledger.'
