from collections import defaultdict
from datetime import UTC, datetime

from django.utils import timezone

from consumers.lag import gauge
from consumers.lag.groups import GroupReader
from consumers.lag.models import Group, LagSample
from consumers.lag.readings import Reading
from consumers.pauses.effect import note_pauses_in_effect
from consumers.skips.services import end_passed_skips
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty

STEP_SECONDS = 5
"""History keeps one sample for each step."""


class GroupDuty(Duty):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._groups = GroupReader(kafka.client_settings(cluster), kafka.TIMEOUT)

    def close(self) -> None:
        self._groups.close()


class Sampler(GroupDuty):
    """Reads the members and offsets of every registered consumer's group, and keeps history."""

    interval = 2

    def step(self) -> None:
        consumers = self.cluster.consumers.filter(retired_at=None)
        groups = {
            consumer.group: consumer.definition
            for consumer in consumers.select_related("group", "approved", "latest")
        }
        if groups:
            began = timezone.now()
            gauge.read(self.cluster, self._groups, groups)
            _keep([group for group in groups if group.sampled_at and group.sampled_at >= began])
            note_pauses_in_effect(self.cluster)
            end_passed_skips(self.cluster)


def _keep(groups: list[Group]) -> None:
    at = datetime.fromtimestamp(timezone.now().timestamp() // STEP_SECONDS * STEP_SECONDS, UTC)
    samples = [LagSample(group=group, at=at, lags=_packed(group.readings)) for group in groups]
    LagSample.objects.bulk_create(samples, ignore_conflicts=True)


def _packed(readings: list[Reading]) -> dict[str, list[int | None]]:
    lags: dict[str, list[int | None]] = defaultdict(list)
    for reading in readings:
        lags[reading.topic].append(reading.lag)
    return lags
