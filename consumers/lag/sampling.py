from collections import defaultdict
from datetime import UTC, datetime

from django.utils import timezone

from consumers.lag.gauge import Gauge
from consumers.lag.models import QUIET_SECONDS, Group, LagSample
from consumers.lag.readings import Reading
from consumers.pauses.effect import note_pauses_in_effect
from consumers.skips.services import end_passed_skips
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty

STEP_SECONDS = 5
"""History keeps one sample for each step."""


class GroupDuty(Duty):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._gauge = Gauge(cluster)

    def close(self) -> None:
        self._gauge.close()


class Sampler(GroupDuty):
    """Reads the members and offsets of every registered consumer's group, and keeps history."""

    interval = 2

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._kept: dict[int, tuple[int, int | None]] = {}
        """For each group, the step and the lag of its last sample."""

    def step(self) -> None:
        consumers = self.cluster.consumers.filter(retired_at=None)
        groups = {
            consumer.group: consumer.definition
            for consumer in consumers.select_related("group", "approved", "latest")
        }
        if groups:
            began = timezone.now()
            self._gauge.read(groups)
            self._keep([g for g in groups if g.sampled_at and g.sampled_at >= began])
            note_pauses_in_effect(self.cluster)
            end_passed_skips(self.cluster)

    def _keep(self, groups: list[Group]) -> None:
        step = int(timezone.now().timestamp()) // STEP_SECONDS * STEP_SECONDS
        due = [group for group in groups if self._is_due(group, step)]
        samples = [_sample(group, datetime.fromtimestamp(step, UTC)) for group in due]
        LagSample.objects.bulk_create(samples, ignore_conflicts=True)
        self._kept |= {group.pk: (step, group.lag) for group in due}

    def _is_due(self, group: Group, step: int) -> bool:
        last, lag = self._kept.get(group.pk, (0, None))
        if lag == group.lag == 0:
            return step // QUIET_SECONDS > last // QUIET_SECONDS
        return step > last


def _sample(group: Group, at: datetime) -> LagSample:
    waited = None if group.lag is None else round(group.waited, 1)
    return LagSample(group=group, at=at, lags=_packed(group.readings), lag=group.lag, waited=waited)


def _packed(readings: list[Reading]) -> dict[str, list[int | None]]:
    lags: dict[str, list[int | None]] = defaultdict(list)
    for reading in readings:
        lags[reading.topic].append(reading.lag)
    return lags
