"""Who watches the watcher: Celery beat does, and an outside service watches both."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

import requests
from django.conf import settings
from django.utils import timezone

from controlplane.alerts import deliveries
from controlplane.alerts.firing import Condition, reconcile
from controlplane.alerts.models import Pulse
from controlplane.clusters.models import Cluster

logger = logging.getLogger(__name__)

PATIENCE = timedelta(seconds=90)
"""How late a duty's next step may be."""
_KINDS = ("watcher-quiet", "cluster-unreachable")


def note_pulse(cluster: Cluster, duty: str, interval: float) -> None:
    due_at = timezone.now() + timedelta(seconds=interval) + PATIENCE
    Pulse.objects.bulk_create(
        [Pulse(cluster=cluster, duty=duty, due_at=due_at)],
        update_conflicts=True,
        update_fields=["due_at"],
        unique_fields=["cluster", "duty"],
    )


def quiet_duties() -> dict[int, list[str]]:
    """By cluster id."""
    quiet = defaultdict(list)
    for pulse in Pulse.objects.filter(due_at__lt=timezone.now(), duty__in=_duties()):
        quiet[pulse.cluster_id].append(pulse.duty)
    return dict(quiet)


def judge() -> bool:
    """Alerts on the watcher and the clusters. Returns whether the watcher does all its duties."""
    clusters, due_at = list(Cluster.objects.defer("topics")), timezone.now() + PATIENCE
    # A duty that has never run has its time from now.
    known = set(Pulse.objects.values_list("cluster", "duty"))
    expected = [Pulse(cluster=c, duty=duty, due_at=due_at) for c in clusters for duty in _duties()]
    missing = [pulse for pulse in expected if (pulse.cluster_id, pulse.duty) not in known]
    Pulse.objects.bulk_create(missing, ignore_conflicts=True)
    quiet = quiet_duties()
    for cluster in clusters:
        reconcile(cluster, _KINDS, _conditions(cluster, quiet.get(cluster.pk, [])))
    deliveries.announce()
    return not quiet


def send_heartbeat() -> None:
    """Getting here takes beat, Valkey, a worker and PostgreSQL. `judge` adds the watcher."""
    if not (settings.TOWPATH_HEARTBEAT_URL and judge()):
        return
    try:
        with requests.get(settings.TOWPATH_HEARTBEAT_URL, timeout=5, stream=True) as answer:
            if not answer.ok:
                logger.warning("The heartbeat was answered with status %s", answer.status_code)
    except requests.RequestException as error:  # Its message holds the address, a secret.
        logger.warning("The heartbeat failed with %s", type(error).__name__)


def _duties() -> list[str]:
    return [path.rpartition(".")[2] for path in settings.TOWPATH_WATCHER_DUTIES]


def _conditions(cluster: Cluster, quiet: list[str]) -> Iterator[Condition]:
    if quiet:
        is_dead = len(quiet) == len(_duties())
        what = "reading" if is_dead else f"these duties ({', '.join(sorted(quiet))}) on"
        yield Condition(
            kind="watcher-quiet",
            subject=cluster,
            summary=f"The watcher has stopped {what} {cluster}, so trouble there may go unseen.",
            next_step="Check that `towpath-server watcher` runs, and read its log.",
        )
    if "Survey" in quiet:
        yield Condition(kind="cluster-unreachable", subject=cluster, summary=None)
    elif cluster.error:
        yield Condition(
            kind="cluster-unreachable",
            subject=cluster,
            summary=f"Towpath cannot reach {cluster}, so lag there is unknown.",
            next_step="The cluster's page has Kafka's error.",
        )
