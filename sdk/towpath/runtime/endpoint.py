"""An instance's own HTTP endpoint: `/metrics`, `/healthz` and `/readyz`."""

import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from typing import Protocol

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import (
    CollectorRegistry,
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.process_collector import ProcessCollector

from towpath.errors import SetupError
from towpath.runtime.signals import COUNTERS, GAUGES, HISTOGRAMS
from towpath.wire.report import BUCKETS, Report

_PREFIX = "towpath_consumer_"
_BOUNDS = [*map(str, BUCKETS), "+Inf"]


class Observed(Protocol):
    @property
    def group(self) -> str: ...
    @property
    def is_alive(self) -> bool: ...
    @property
    def is_ready(self) -> bool: ...
    def report(self) -> Report: ...


class _Collector:
    def __init__(self, instance: Observed) -> None:
        self._instance = instance

    def collect(self) -> Iterator[Metric]:
        report, group = self._instance.report(), self._instance.group
        for name, (text, labels) in COUNTERS.items():
            counters = CounterMetricFamily(_PREFIX + name, text, labels=["group", *labels])
            for counter in report.counters:
                if counter.name == name:
                    counters.add_metric([group, *counter.labels.values()], counter.value)
            yield counters
        for name, (text, labels) in HISTOGRAMS.items():
            histograms = HistogramMetricFamily(_PREFIX + name, text, labels=["group", *labels])
            for found in report.histograms:
                if found.name == name:
                    buckets = list(zip(_BOUNDS, accumulate(found.counts), strict=True))
                    histograms.add_metric([group, *found.labels.values()], buckets, found.sum)
            yield histograms
        for name, value in report.gauges.items():
            gauge = GaugeMetricFamily(_PREFIX + name, GAUGES[name], labels=["group"])
            gauge.add_metric([group], value)
            yield gauge
        place = ["group", "topic", "partition"]
        lag = GaugeMetricFamily(_PREFIX + "lag", "Offsets not yet settled.", labels=place)
        paused = GaugeMetricFamily(_PREFIX + "paused", "1 under a pause, drained.", labels=place)
        for state in report.partitions:
            values = [group, state.topic, str(state.partition)]
            paused.add_metric(values, state.paused)
            if state.lag is not None:
                lag.add_metric(values, state.lag)
        yield from (lag, paused)


def serve(instance: Observed, host: str, port: int) -> ThreadingHTTPServer:
    registry = CollectorRegistry()
    registry.register(_Collector(instance))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    self._answer(200, generate_latest(registry), CONTENT_TYPE_LATEST)
                case "/healthz":
                    self._answer(*((200, b"alive\n") if instance.is_alive else (503, b"stalled\n")))
                case "/readyz":
                    self._answer(
                        *((200, b"ready\n") if instance.is_ready else (503, b"not ready\n"))
                    )
                case _:
                    self._answer(404, b"Try /metrics, /healthz or /readyz.\n")

        def _answer(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object, **__: object) -> None:
            """Probes come every few seconds, and would drown the log."""

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --port."
        ) from error
    threading.Thread(target=server.serve_forever, name="towpath-endpoint", daemon=True).start()
    return server
