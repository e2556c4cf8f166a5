"""Counters over OTLP, as deltas that add up across processes, for programs with no meter provider."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from opentelemetry.sdk.metrics import export as sdk

from agenthood_exporters.counters import Counters
from agenthood_exporters.metric import Metric
from agenthood_exporters.otel_metrics import attributes_of, unit_of, with_data
from agenthood_exporters.otlp_output import SCOPE, UNSUPPORTED, Output, new_resource
from agenthood_exporters.otlp_target import OtlpTarget, otlp_variable
from agenthood_exporters.sender import Sender

Push = tuple[Counters, Counters]  # increments and gauges


class OtlpMetrics:
    """Adds up the pushes of each interval, and sends them as one request."""

    def __init__(
        self, target: OtlpTarget, dropped: Callable[[str, int], None], exported: Sequence[str]
    ) -> None:
        self._target, self._dropped, self._exported = target, dropped, exported
        self._output, self._resource = Output(target), new_resource()
        self._cumulative = (
            otlp_variable("metrics", "TEMPORALITY_PREFERENCE", os.environ).lower() == "cumulative"
        )
        self._sums, self._gauges, self._since = Counters(), Counters(), time.time_ns()
        self._unsupported = False
        interval = 1.0
        with suppress(ValueError):
            interval = max(int(os.environ.get("OTEL_METRIC_EXPORT_INTERVAL", "")), 0) / 1000 or interval
        self.sender = Sender[Push](self._send, self._count_loss, interval=interval)

    def push(self, increments: Counters, gauges: Counters) -> None:
        """Queue increments and gauges, which must not change afterwards."""
        if not self._unsupported:
            self.sender.put((increments, gauges))

    def _send(self, pushes: list[Push], timeout: float | None) -> str | None:
        for increments, gauges in pushes:
            self._sums.add(increments)
            for family, labels, fields in gauges:
                self._gauges.families[family][labels] = fields
        times = self._since, max(time.time_ns(), self._since + 1)
        metrics: dict[str, sdk.Metric] = {}
        for name, metric, counters in with_data(self._sums, self._gauges):
            data = self._data(metric, counters, times)
            if name in metrics:
                metrics[name].data.data_points.extend(data.data_points)  # type: ignore[union-attr]
            elif data.data_points:
                metrics[name] = sdk.Metric(name, metric.help, unit_of(metric), data)
        if not self._cumulative:
            self._sums, self._gauges, self._since = Counters(), Counters(), times[1]
        scope = sdk.ScopeMetrics(SCOPE, list(metrics.values()), "")
        request = sdk.MetricsData([sdk.ResourceMetrics(self._resource, [scope], "")])
        failure = self._output.send(request, timeout)
        # Many backends take traces alone. That is no fault unless metrics were asked for by name.
        self._unsupported = failure in UNSUPPORTED and not self._target.asked
        return None if self._unsupported else failure

    def _data(
        self, metric: Metric, counters: Counters, times: tuple[int, int]
    ) -> sdk.Sum | sdk.Gauge | sdk.Histogram:
        exported = self._exported
        temporality = sdk.AggregationTemporality["CUMULATIVE" if self._cumulative else "DELTA"]
        if metric.kind == "histogram":
            bounds = metric.scale.exported_bounds
            histograms = [
                # The last two are the least and the greatest value, which are optional and not kept.
                sdk.HistogramDataPoint(
                    attributes_of(metric, labels, exported),
                    *times,
                    sum(counts),
                    total,
                    counts,
                    bounds,
                    None,
                    None,
                )
                for labels, counts, total in metric.histograms(counters, exported)
            ]
            return sdk.Histogram(histograms, temporality)
        points = [
            sdk.NumberDataPoint(attributes_of(metric, labels, exported), *times, value)
            for labels, value in metric.samples(counters, exported)
            if value or metric.kind == "gauge" or self._cumulative
        ]
        return (
            sdk.Gauge(points) if metric.kind == "gauge" else sdk.Sum(points, temporality, is_monotonic=True)
        )

    def _count_loss(self, reason: str, pushes: Sequence[Push]) -> None:
        """A push that holds only faults or gauges is not counted, or each loss would cause the next."""
        if lost := sum([bool(increments.families.keys() - {"fault"}) for increments, _ in pushes]):
            self._dropped(reason, lost)
