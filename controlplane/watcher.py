"""The watcher: a thread for each duty on each cluster, so that none holds up another.

A thread works only while its database session holds the duty's advisory lock. Other watchers wait
for that lock, and get it when its holder dies.
"""

import logging
import time
from abc import ABC, abstractmethod
from contextlib import closing
from itertools import chain
from threading import Event, Thread
from typing import ClassVar

from confluent_kafka import KafkaException
from django.conf import settings
from django.db import Error, connection
from django.utils.module_loading import import_string

from controlplane.alerts.vigil import note_pulse
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.serving import health

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_GRACE_SECONDS = 3
_PULSE_SECONDS = 5


class Duty(ABC):
    """Something that the watcher keeps doing for one cluster. It is made anew after an error."""

    interval: ClassVar[float]

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @abstractmethod
    def step(self) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Releases the duty's own Kafka clients."""


def watch(stopping: Event) -> None:
    duties: list[type[Duty]] = [import_string(path) for path in settings.TOWPATH_WATCHER_DUTIES]
    threads: dict[int, list[Thread]] = {}
    while not stopping.is_set():
        try:
            added = list(Cluster.objects.exclude(pk__in=threads))
            health.note("watcher")
        except Error as error:
            logger.warning("Cannot list the clusters: %s", error)
            connection.close()
            added = []
        for cluster in added:
            threads[cluster.pk] = [_start(duty, cluster, stopping) for duty in duties]
        stopping.wait(0.5)
    connection.close()
    # A duty that waits on a silent cluster is left behind. Its transaction, if any, rolls back.
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in chain(*threads.values()):
        thread.join(max(0, deadline - time.monotonic()))


def _start(kind: type[Duty], cluster: Cluster, stopping: Event) -> Thread:
    thread = Thread(target=_serve, args=(kind, cluster, stopping), daemon=True)
    thread.start()
    return thread


def _serve(kind: type[Duty], cluster: Cluster, stopping: Event) -> None:
    while not stopping.is_set():
        try:
            if _take_lock(kind, cluster):
                _attempt(kind, Cluster.objects.get(pk=cluster.pk), stopping)
        except Exception:
            logger.exception("%s on %s failed", kind.__name__, cluster)
        finally:
            connection.close()
        stopping.wait(_RETRY_SECONDS)


def _take_lock(kind: type[Duty], cluster: Cluster) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("select pg_try_advisory_lock(hashtext(%s), %s)", [kind.__name__, cluster.pk])
        return bool(cursor.fetchone()[0])


def _attempt(kind: type[Duty], cluster: Cluster, stopping: Event) -> None:
    try:
        _repeat(kind, cluster, stopping)
    except KafkaException as error:
        logger.warning("%s on %s: %s", kind.__name__, cluster, kafka.explain(error))
        # An unreachable cluster has an alert of its own, and is not the watcher's fault.
        if Cluster.objects.filter(pk=cluster.pk).exclude(error="").exists():
            note_pulse(cluster, kind.__name__, kind.interval)


def _repeat(kind: type[Duty], cluster: Cluster, stopping: Event) -> None:
    """Steps until the cluster's connection changes, which outdates the duty's clients."""
    reached_by, next_pulse = cluster.connection, time.monotonic()
    with closing(kind(cluster)) as duty:
        while cluster.connection == reached_by:
            duty.step()
            if time.monotonic() >= next_pulse:
                note_pulse(cluster, kind.__name__, duty.interval)
                next_pulse = time.monotonic() + _PULSE_SECONDS
            if stopping.wait(duty.interval):
                return
            cluster.refresh_from_db(fields=[*Cluster.SETTINGS, "sealed_secrets"])
