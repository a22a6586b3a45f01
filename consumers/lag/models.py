from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from consumers.lag.readings import Reading
from controlplane.clusters.models import FRESH_FOR, Cluster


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
        return self.sampled_at is not None and timezone.now() - self.sampled_at < FRESH_FOR


class LagSample(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="samples", db_index=False)
    at = models.DateTimeField(db_index=True)
    lags = models.JSONField()
    """For each topic, its partitions' lag in order. Null is unknown."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "at"], name="one_sample_a_step")]

    def __str__(self) -> str:
        return f"{self.group} at {self.at}"
