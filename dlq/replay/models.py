import uuid

import pgtrigger
from django.db import models
from django.db.models import Q
from django.urls import reverse

from consumers.models import Consumer
from controlplane.approvals.models import Approval
from controlplane.jobs.models import Job
from dlq.letters import DeadLetter
from dlq.replay import guards


class Replay(models.Model):
    """Its state and its counts change only under the consumer's lock."""

    class State(models.TextChoices):
        PENDING = "pending"
        DECLINED = "declined"
        SENDING = "sending"
        PAUSED = "paused"
        HALTED = "halted"
        """It stopped by itself, and `why` says why."""
        CANCELLING = "cancelling"
        """Kafka has yet to say exactly which records were sent."""
        CANCELLED = "cancelled"
        SENT = "sent"
        """Every record is on the topic, but not every outcome is known."""
        FINISHED = "finished"

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+")
    approval = models.OneToOneField(Approval, models.PROTECT, related_name="replay")
    """It also holds who asked, when and why, and the plan's digest."""
    key = models.UUIDField(default=uuid.uuid4)
    """Names the replay in Kafka. An id could be given out again after a restore."""
    request_digest = models.CharField(max_length=64, blank=True, db_index=True)
    """Tells a repeat of the request that made it: see `repeats`."""
    target = models.CharField(max_length=255)
    to_origin = models.BooleanField(default=False)
    """The target is the original topic, and each record goes to its original partition."""
    total = models.IntegerField()
    rate = models.PositiveIntegerField(null=True)
    """Records a second, at most. Null for no limit."""
    canary = models.PositiveIntegerField(default=10)
    """How many records must prove the consumer before the rest is sent."""
    facts = models.JSONField(default=dict)
    """For its preview: see `drafts.Facts`."""
    held = models.IntegerField(default=0)
    """The dead letters of the items below it have been set aside: see `holding`."""

    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    why = models.TextField(blank=True)
    """Why it is paused, halted or cancelled, in our own words: it goes into notifications."""
    job = models.OneToOneField(Job, models.PROTECT, related_name="+", null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    sent = models.IntegerField(default=0)
    """Items below it are behind the cursor. It trails the one in Kafka, which counts."""
    offered = models.IntegerField(default=0)
    """Written before each commit, so no item at or above it is on the topic."""
    counts = models.JSONField(default=dict)
    """How many items have each outcome."""
    consumed = models.IntegerField(default=0)
    """How many items an observed consumer's group has committed past."""
    stirred_at = models.DateTimeField(null=True)
    """When a record was last sent or heard of."""

    canary_from = models.IntegerField(null=True, default=0)
    """The first item of the canary that is on trial. Null once it has passed."""
    strikes = models.FloatField(default=0)
    """Failures since the canary passed, less what successes have made up for."""
    lag_before = models.BigIntegerField(null=True)
    """The consumer's lag when the canary passed."""
    paced_to = models.DateTimeField(null=True)
    """The rate's allowance is spent up to this time."""

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(canary__gte=1), name="replay_has_a_canary"),
            models.CheckConstraint(condition=~Q(rate=0), name="replay_moves"),
        ]
        indexes = [
            models.Index(fields=["consumer"], condition=Q(state="halted"), name="halted_replays")
        ]
        triggers = [
            pgtrigger.ReadOnly(
                name="plan_is_frozen",
                fields=[
                    *("consumer", "approval", "key", "target", "to_origin"),
                    *("total", "rate", "canary", "facts"),
                ],
            )
        ]

    def __str__(self) -> str:
        return f"replay {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])


class ReplayItem(models.Model):
    class Outcome(models.TextChoices):
        APPLIED = "applied"
        DUPLICATE = "duplicate"
        NO_FAILURE_SEEN = "no-failure-seen", "Consumed, no failure seen"
        STALE = "stale"
        SKIPPED = "skipped"
        PARKED = "parked"
        FAILED = "failed", "Failed again"
        UNCONFIRMED = "unconfirmed"
        REFUSED = "refused", "Refused by Kafka"
        """The target would not take it: it is too large, or lacks a key that the topic needs."""
        HELD_BACK = "held-back", "Held back"
        """Kafka refused an earlier record of its key."""

    replay = models.ForeignKey(Replay, models.PROTECT, related_name="items", db_index=False)
    number = models.IntegerField()
    """Its place in the plan, from 0."""
    dead_letter = models.ForeignKey(DeadLetter, models.PROTECT, related_name="replay_items")
    sealed_repair = models.BinaryField(null=True)
    """The value to send in place of the record's own, as `encryption.seal` gives it."""
    is_live = models.BooleanField(default=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    failed_as = models.ForeignKey(
        DeadLetter, models.PROTECT, related_name="+", null=True, db_index=False
    )
    """The dead letter that it became by failing again."""

    partition = models.IntegerField(null=True)
    offset = models.BigIntegerField(null=True)
    """Its place in the target. Only an observed consumer's outcomes need it."""
    consumed_at = models.DateTimeField(null=True)
    """When the group's committed offset was first seen past that place."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["replay", "number"], name="items_are_numbered"),
            models.UniqueConstraint(
                fields=["dead_letter"], condition=Q(is_live=True), name="one_live_plan_a_record"
            ),
        ]
        indexes = [
            models.Index(
                fields=["offset", "partition"],
                condition=Q(offset__isnull=False),
                name="items_by_place",
            ),
            models.Index(
                fields=["replay", "partition", "offset"],
                condition=Q(offset__isnull=False, consumed_at=None),
                name="items_unconsumed",
            ),
            models.Index(
                fields=["replay", "consumed_at"],
                condition=Q(consumed_at__isnull=False, outcome__in=["", "unconfirmed"]),
                name="items_within_horizon",
            ),
            models.Index(
                fields=["replay"], condition=Q(sealed_repair__isnull=False), name="items_repaired"
            ),
            models.Index(
                fields=["failed_as"], condition=Q(failed_as__isnull=False), name="items_by_failure"
            ),
        ]
        triggers = [
            pgtrigger.ReadOnly(name="item_is_frozen", fields=["replay", "number", "dead_letter"]),
            *guards.ITEM,
        ]

    def __str__(self) -> str:
        return f"item {self.number} of replay {self.replay_id}"

    @property
    def is_repaired(self) -> bool:
        return self.sealed_repair is not None

    @property
    def fate(self) -> str:
        """Its outcome. While it has none, `sent` or `not-sent`."""
        return self.outcome or ("sent" if self.number < self.replay.sent else "not-sent")
