from collections import defaultdict
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from consumers.lag.readings import Reading
from controlplane.clusters.models import Cluster, is_recent
from controlplane.quick_json import Decoder, Encoder

QUIET_SECONDS = 60
"""While a group has no lag, one sample stands for the rest of its minute."""


class Group(models.Model):
    """A consumer group's last reading."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="groups")
    name = models.CharField(max_length=255)
    state = models.CharField(max_length=30, blank=True)
    members = models.JSONField(default=list)
    """Their client ids."""
    layout = models.CharField(max_length=20, blank=True)
    """A digest of who holds what, which changes too if a member comes back under the same name."""
    rebalances = models.IntegerField(default=0)
    """In the five minutes before the reading."""
    partitions = models.JSONField(default=list, encoder=Encoder, decoder=Decoder)
    lag = models.BigIntegerField(null=True)
    trend = models.JSONField(default=list, encoder=Encoder, decoder=Decoder)
    """The lag at each of the last readings, so that a list of groups need not read history."""
    sampled_at = models.DateTimeField(null=True)
    committed_topics = ArrayField(models.TextField(), default=list)
    assigned_topics = ArrayField(models.TextField(), default=list)
    is_listed = models.BooleanField(default=False)
    """Whether the cluster has it. Only a complete listing can say that it does not."""
    parent = models.ForeignKey("self", models.SET_NULL, related_name="hops", null=True)
    """The group whose retry or dead-letter topic this one reads, as Spring arranges it."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name"], name="group_is_unique_on_cluster")
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def readings(self) -> list[Reading]:
        return msgspec.convert(self.partitions, list[Reading])

    @property
    def is_fresh(self) -> bool:
        return is_recent(self.sampled_at)

    @property
    def topics(self) -> list[str]:
        """What it reads. While it has members, old commits on other topics do not count."""
        return list(self.assigned_topics or self.committed_topics)

    @property
    def waited(self) -> float:
        return max((reading.waited for reading in self.readings), default=0)

    @property
    def is_lower_bound(self) -> bool:
        """Of `waited`."""
        worst = max(self.readings, key=lambda reading: reading.waited, default=None)
        return worst is not None and worst.is_lower_bound

    @property
    def is_measured(self) -> bool:
        """Whether the rates are known wherever there is lag, which takes two looks."""
        return all(reading.leaving is not None for reading in self.readings if reading.lag)

    @property
    def catch_up(self) -> float | None:
        """That of its slowest partition with a backlog. None is never, or unknown."""
        times = [reading.catch_up for reading in self.readings if reading.has_backlog]
        return None if None in times or self.lag is None else max(filter(None, times), default=0)

    @property
    def retention_left(self) -> float | None:
        times = (reading.retention_left for reading in self.readings)
        return min((time for time in times if time is not None), default=None)

    @property
    def lost(self) -> int:
        return sum(reading.lost for reading in self.readings)


class Rebalance(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="+", db_index=False)
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    reported_seconds = models.FloatField(null=True)
    """The longest that an instance was without its partitions."""
    members = models.IntegerField(null=True)
    """Afterwards."""
    owners = models.JSONField(default=dict)
    """For each partition that was touched, its owner before and after."""

    LONGEST = timedelta(minutes=10)
    """If its end was not seen by then, it never will be."""

    class Meta:
        indexes = [models.Index(fields=["group", "-began_at"])]

    def __str__(self) -> str:
        return f"{self.group} at {self.began_at}"

    @property
    def seconds(self) -> float | None:
        """None while it lasts, or if it passed between two looks and no instance timed it."""
        seen = (self.ended_at - self.began_at).total_seconds() if self.ended_at else 0
        return max(seen, self.reported_seconds or 0) or None

    @property
    def is_running(self) -> bool:
        return self.ended_at is None and timezone.now() - self.began_at < self.LONGEST

    @cached_property
    def handovers(self) -> list["Handover"]:
        """The moves, gathered by topic and by who gave to whom."""
        numbers = defaultdict(list)
        for topic, partition, before, after in self.moves:
            numbers[topic, before, after].append(str(partition))
        return [Handover(*key, ", ".join(own)) for key, own in numbers.items()]

    @property
    def moves(self) -> list["Move"]:
        places = ((*label.rsplit("/", 1), *pair) for label, pair in self.owners.items())
        moves = (Move(topic, int(n), old, new) for topic, n, old, new in places if old != new)
        return sorted(moves, key=lambda move: move[:2])


class Move(NamedTuple):
    topic: str
    partition: int
    before: str | None
    after: str | None


class Handover(NamedTuple):
    topic: str
    before: str | None
    after: str | None
    numbers: str


class LagSample(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="samples", db_index=False)
    at = models.DateTimeField(db_index=True)
    lags = models.JSONField()
    """For each topic, its partitions' lag in order. Null is unknown."""
    lag = models.BigIntegerField(null=True)
    waited = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "at"], name="one_sample_a_step")]

    def __str__(self) -> str:
        return f"{self.group} at {self.at}"
