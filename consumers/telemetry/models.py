from functools import cached_property

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from consumers.registry.models import Consumer
from controlplane.clusters.models import FRESH_FOR
from towpath.wire.report import Report


class Instance(models.Model):
    """One process of a managed consumer, with the last report that was accepted from it."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="instances", db_index=False)
    name = models.CharField(max_length=255)
    reported_at = models.DateTimeField(default=timezone.now)
    encoded_report = models.BinaryField()
    last_event = models.BigIntegerField(default=-1)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["consumer", "name"], name="instance_is_unique")
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def report(self) -> Report:
        return msgspec.json.decode(self.encoded_report, type=Report)

    @property
    def state(self) -> str:
        if self.report.state != "stopped" and timezone.now() - self.reported_at >= FRESH_FOR:
            return "silent"
        return self.report.state

    @property
    def is_live(self) -> bool:
        return self.state not in ("silent", "stopped")


class Activity(models.Model):
    """What an instance did between two reports."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="activity", db_index=False)
    instance_id = models.BigIntegerField()
    at = models.DateTimeField(db_index=True)
    seconds = models.FloatField()
    records_received = models.BigIntegerField()
    records_processed = models.BigIntegerField()
    retries = models.BigIntegerField()
    downstream_errors = models.BigIntegerField(default=0)
    dead_letters = models.BigIntegerField()
    commits = models.BigIntegerField()
    failed_commits = models.BigIntegerField()
    rebalances = models.BigIntegerField()
    handler_time = models.FloatField(default=0)
    handler_seconds = ArrayField(models.BigIntegerField())
    commit_seconds = ArrayField(models.BigIntegerField())

    class Meta:
        indexes = [models.Index(fields=["consumer", "at"])]

    def __str__(self) -> str:
        return f"{self.consumer} at {self.at}"


class Rollup(models.Model):
    """Ten minutes of a consumer's history, which outlive the samples and reports they sum up."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField(db_index=True)
    point = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["consumer", "at"], name="one_rollup_a_step")]

    def __str__(self) -> str:
        return f"{self.consumer} at {self.at}"
