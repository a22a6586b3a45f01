from collections import defaultdict
from datetime import UTC, datetime

import msgspec
from django.utils import timezone

from consumers.lag.groups import GroupReader, GroupView, Place
from consumers.lag.models import Group, LagSample
from consumers.lag.readings import Reading
from consumers.pauses.effect import note_pauses_in_effect
from consumers.registry.models import Consumer
from consumers.skips.services import end_passed_skips
from controlplane.clusters import kafka
from controlplane.clusters import offsets as broker
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from towpath.definition import Definition
from towpath.topics import leading_partition

STEP_SECONDS = 5
"""History keeps one sample for each step."""
_TREND_READINGS = 90


class Sampler(Duty):
    """Reads the members and offsets of every registered consumer's group."""

    interval = 2

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._groups = GroupReader(kafka.client_settings(cluster), kafka.TIMEOUT)

    def close(self) -> None:
        self._groups.close()

    def step(self) -> None:
        consumers = list(self.cluster.consumers.select_related("group", "approved", "latest"))
        if consumers:
            _store(self._read(consumers))
            note_pauses_in_effect(self.cluster)
            end_passed_skips(self.cluster)

    def _read(self, consumers: list[Consumer]) -> list[Group]:
        admin = kafka.admin(self.cluster)
        # Commits are read before ends, so that none lies beyond its end.
        views = self._groups.read([consumer.group.name for consumer in consumers])
        consumers = [consumer for consumer in consumers if consumer.group.name in views]
        places = self._places(consumers)
        by_isolation = defaultdict(set)
        for consumer in consumers:
            by_isolation[consumer.definition.isolation_level].update(places[consumer])
        starts = broker.starts(admin, set().union(*places.values()))
        ends = {level: broker.ends(admin, found, level) for level, found in by_isolation.items()}

        for consumer in consumers:
            view = views[consumer.group.name]
            owners, committed = dict(view.owners), dict(view.committed)
            readings = [
                Reading(
                    topic=place[0],
                    partition=place[1],
                    owner=owners.get(_listed_as(place, consumer.definition, places[consumer])),
                    committed=committed.get(place),
                    start=starts.get(place),
                    end=ends[consumer.definition.isolation_level].get(place),
                )
                for place in places[consumer]
            ]
            _advance(consumer.group, view, readings)
        return [consumer.group for consumer in consumers]

    def _places(self, consumers: list[Consumer]) -> dict[Consumer, list[Place]]:
        names = {topic for consumer in consumers for topic in consumer.definition.subscribed_topics}
        topics = kafka.describe_topics(self.cluster, names)
        return {
            consumer: [
                (name, partition)
                for name in consumer.definition.subscribed_topics
                if name in topics
                for partition in range(topics[name].partitions)
            ]
            for consumer in consumers
        }


def _listed_as(place: Place, definition: Definition, places: list[Place]) -> Place:
    """The broker lists no owner for a retry or replay partition, which follows a source one."""
    if place[0] in definition.topics:
        return place
    width = sum(topic == definition.topics[0] for topic, _ in places)
    return leading_partition(definition, place[1], width) if width else place


def _advance(group: Group, view: GroupView, readings: list[Reading]) -> None:
    now = timezone.now()
    trend = group.trend if group.is_fresh else []
    previous = {reading.label: reading for reading in group.readings}
    group.readings = [r.after(previous.get(r.label), now.timestamp()) for r in readings]
    group.partitions = msgspec.to_builtins(group.readings)
    group.state, group.members, group.sampled_at = view.state, view.members, now
    lags = [reading.lag for reading in readings]
    known = sum(lag for lag in lags if lag)
    # A sum with unknown parts is a lower bound, which is worth showing unless it is zero.
    group.lag = known if known or (lags and None not in lags) else None
    group.trend = [] if group.lag is None else [*trend, group.lag][-_TREND_READINGS:]


def _store(groups: list[Group]) -> None:
    fields = ["state", "members", "partitions", "lag", "trend", "sampled_at"]
    Group.objects.bulk_update(groups, fields, batch_size=200)
    at = datetime.fromtimestamp(timezone.now().timestamp() // STEP_SECONDS * STEP_SECONDS, UTC)
    samples = [LagSample(group=group, at=at, lags=_packed(group.readings)) for group in groups]
    LagSample.objects.bulk_create(samples, ignore_conflicts=True)


def _packed(readings: list[Reading]) -> dict[str, list[int | None]]:
    lags: dict[str, list[int | None]] = defaultdict(list)
    for reading in readings:
        lags[reading.topic].append(reading.lag)
    return lags
