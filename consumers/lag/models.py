from functools import cached_property

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models

from consumers.lag.readings import Reading
from controlplane.clusters.models import Cluster, is_recent


class Group(models.Model):
    """A consumer group's last reading."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="groups")
    name = models.CharField(max_length=255)
    state = models.CharField(max_length=30, blank=True)
    members = models.JSONField(default=list)
    """Their client ids."""
    partitions = models.JSONField(default=list)
    lag = models.BigIntegerField(null=True)
    trend = models.JSONField(default=list)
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


class LagSample(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="samples", db_index=False)
    at = models.DateTimeField(db_index=True)
    lags = models.JSONField()
    """For each topic, its partitions' lag in order. Null is unknown."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "at"], name="one_sample_a_step")]

    def __str__(self) -> str:
        return f"{self.group} at {self.at}"
