"""Prometheus metrics, from stored readings: a scrape never touches Kafka."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.utils.module_loading import import_string
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"towpath_{name}", meaning, labels=labels)


class StoredReadings(Collector):
    def collect(self) -> Iterator[Metric]:
        for path in settings.TOWPATH_COLLECTORS:
            yield from import_string(path)()


class MetricsView(APIView):
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A scraper's Accept header need not name JSON, which is only for errors here."""
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(StoredReadings()), content_type=CONTENT_TYPE_LATEST)
