import uuid

import pgtrigger
from django.db import models
from django.db.models import Q
from django.urls import reverse

from consumers.models import Consumer
from controlplane.approvals.models import Approval
from controlplane.jobs.models import Job
from dlq.letters import DeadLetter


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
