import uuid
from functools import cached_property

import pgtrigger
from django.db import models
from django.db.models import Q
from django.urls import reverse

from consumers.models import Consumer
from controlplane.approvals.models import Approval
from controlplane.jobs.models import Job
from dlq.blocking.models import BlockingRecord as BlockingRecord
from dlq.formats import Failure, read_failure
from dlq.records import Glance, Record


class DeadLetter(models.Model):
    """Only what is safe for everyone to see has a column of its own. The rest is encrypted."""

    class State(models.TextChoices):
        OPEN = "open"
        IN_REPLAY = "in-replay"
        RESOLVED = "resolved"
        FAILED_AGAIN = "failed-again"
        """A newer dead letter stands for the record."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=20, choices=State, default=State.OPEN)

    topic = models.CharField(max_length=255)
    topic_id = models.CharField(max_length=40)
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    failed_at = models.DateTimeField()

    format = models.CharField(max_length=30)
    reason = models.CharField(max_length=255, blank=True)
    error_class = models.CharField(max_length=255, blank=True)
    event_type = models.CharField(max_length=255, blank=True)
    attempts = models.BigIntegerField(null=True)
    origin_topic = models.CharField(max_length=255, blank=True)
    origin_partition = models.BigIntegerField(null=True)
    origin_offset = models.BigIntegerField(null=True)
    is_whole = models.BooleanField()
    """False if part of the record could not be copied. Such a dead letter cannot be replayed."""

    size = models.IntegerField()
    sealed_record = models.BinaryField()
    sealed_glance = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic_id", "partition", "offset"], name="each_record_once"
            )
        ]
        indexes = [
            models.Index(fields=["consumer", "-id"]),
            models.Index(fields=["consumer", "state", "-id"]),
            models.Index(fields=["state", "-id"]),
        ]
        triggers = [pgtrigger.ReadOnly(name="byte_for_byte", fields=["sealed_record"])]

    def __str__(self) -> str:
        return f"dead letter {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("dead-letter", args=[self.pk])

    @cached_property
    def record(self) -> Record:
        return Record.unsealed(self.sealed_record)

    @cached_property
    def glance(self) -> Glance:
        return Glance.unsealed(self.sealed_glance)

    @cached_property
    def failure(self) -> Failure:
        return read_failure(self.record)


class IngestCursor(models.Model):
    """The next offset to read. It moves in the transaction that stores the records before it."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    topic_id = models.CharField(max_length=40)
    partition = models.IntegerField()
    offset = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic_id", "partition"], name="one_cursor_a_partition"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic_id}/{self.partition} at {self.offset}"


class Replay(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        DECLINED = "declined"
        SENDING = "sending"
        SENT = "sent"
        """Every record is on the topic, but not every outcome is known."""
        FINISHED = "finished"

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+")
    approval = models.OneToOneField(Approval, models.PROTECT, related_name="replay")
    """It also holds who asked, when and why, and the plan's digest."""
    target = models.CharField(max_length=255)
    total = models.IntegerField()
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    sent = models.IntegerField(default=0)
    """Trails the cursor in Kafka, which is the one that counts."""
    job = models.OneToOneField(Job, models.PROTECT, related_name="+", null=True)
    key = models.UUIDField(default=uuid.uuid4)
    """Names the replay in Kafka. An id could be given out again after a restore."""

    class Meta:
        triggers = [
            pgtrigger.ReadOnly(
                name="plan_is_frozen", fields=["consumer", "approval", "target", "total", "key"]
            )
        ]

    def __str__(self) -> str:
        return f"replay {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])


class ReplayItem(models.Model):
    replay = models.ForeignKey(Replay, models.PROTECT, related_name="items", db_index=False)
    number = models.IntegerField()
    """Its place in the plan, from 0."""
    dead_letter = models.ForeignKey(DeadLetter, models.PROTECT, related_name="replay_items")
    is_live = models.BooleanField(default=True)
    outcome = models.CharField(max_length=20, blank=True)
    """What the runtime reported."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["replay", "number"], name="items_are_numbered"),
            models.UniqueConstraint(
                fields=["dead_letter"], condition=Q(is_live=True), name="one_live_plan_a_record"
            ),
        ]
        triggers = [
            pgtrigger.ReadOnly(name="item_is_frozen", fields=["replay", "number", "dead_letter"])
        ]

    def __str__(self) -> str:
        return f"item {self.number} of replay {self.replay_id}"

    @property
    def fate(self) -> str:
        if self.outcome:
            return self.outcome
        return "unconfirmed" if self.number < self.replay.sent else "not-sent"
