"""Times pages from the first middleware to the last byte, and counts their queries."""

import gc
import time
from typing import Any

from django.conf import settings
from django.db import connection
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from benchmarks.row import expect
from consumers.diagnosis.learning import Learner
from consumers.models import Group, Instance
from consumers.monitor import Monitor
from controlplane.accounts.models import User
from controlplane.alerts.models import Alert
from controlplane.clusters.models import FRESH_FOR, Cluster


def visit(paths: list[str], repeats: int) -> dict[str, tuple[float, int]]:
    """For each page, the milliseconds of its quickest visit, and its queries."""
    settings.ALLOWED_HOSTS = ["testserver"]
    get_resolver().check()
    gc.freeze()  # As the web process does, once it has its views.
    client, found, due = Client(), {}, 0.0
    client.force_login(User.objects.get(username="admin"))
    for path in paths:
        if time.monotonic() > due:
            stand_in_for_the_watcher()
            due = time.monotonic() + FRESH_FOR.total_seconds() / 2
        visits = [_visit(client, path) for _ in range(1 + repeats)]
        found[path] = min(visits)
    return found


def stand_in_for_the_watcher() -> None:
    Group.objects.exclude(sampled_at=None).update(sampled_at=timezone.now())
    Instance.objects.update(reported_at=timezone.now())
    cluster = Cluster.objects.get(name="main")
    Learner(cluster).step()
    if not Alert.objects.filter(consumer__startswith="fleet-").exists():
        Monitor(cluster).step()


def _visit(client: Client, path: str) -> tuple[float, int]:
    queries = []

    def count(execute: Any, sql: str, *rest: Any) -> Any:
        queries.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(count):
        began = time.perf_counter()
        answer = client.get(path)
        answer.getvalue()
        seconds = time.perf_counter() - began
    expect(f"{path} is served, with {answer.status_code}", answer.status_code < 400, True)
    return seconds * 1000, len(queries)
