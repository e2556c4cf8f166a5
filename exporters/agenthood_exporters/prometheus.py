"""Counters as Prometheus text, and a server that renders them on each scrape."""

import socket
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from socketserver import TCPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from agenthood_exporters.counters import BUCKET_FIELDS, BUCKETS_US, Counters
from agenthood_exporters.schema import METRICS

_BOUNDS = (*(str(bound / 1e6) for bound in BUCKETS_US), "+Inf")


class Snapshot(Collector):
    def __init__(self, counters: Counters) -> None:
        self._counters = counters

    def collect(self) -> Iterator[Metric]:
        for metric in METRICS:
            family: Metric
            if metric.kind == "histogram":
                family = HistogramMetricFamily(metric.prometheus, metric.help, labels=metric.labels)
                for labels, fields in sorted(metric.group(self._counters).items()):
                    counts = list(accumulate(fields.get(name, 0) for name in BUCKET_FIELDS))
                    if counts[-1]:
                        family.add_metric(
                            labels, list(zip(_BOUNDS, counts, strict=True)), fields["observed_us"] / 1e6
                        )
            else:
                kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
                family = kind(metric.prometheus, metric.help, labels=metric.labels)
                for labels, value in sorted(metric.samples(self._counters)):
                    family.add_metric(labels, value)
            if family.samples:
                yield family


def render(counters: Counters) -> bytes:
    return generate_latest(Snapshot(counters))


class MetricsServer(ThreadingHTTPServer):
    """Serves `/metrics`. A scrape that cannot be read answers 500, so that Prometheus marks it down."""

    def __init__(
        self, host: str, port: int, read: Callable[[], Counters], failed: Callable[[Exception], None]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.read, self.failed = read, failed
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would look up this machine's name

    def handle_error(self, request: object, client_address: object) -> None:
        """A scraper that hangs up is not the operator's problem."""


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 30

    def do_GET(self) -> None:
        if self.path.partition("?")[0].rstrip("/") != "/metrics":
            return self.send_error(404, "Metrics are at /metrics")
        try:
            body = render(self.server.read())
        except Exception as error:
            self.server.failed(error)
            return self.send_error(500, "The ledger cannot be read; run `agenthood doctor`")
        self.send_response(200)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are routine."""
