from django.contrib.postgres.fields import ArrayField, BigIntegerRangeField
from django.contrib.postgres.indexes import GistIndex
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.jobs.models import Job
from controlplane.wording import count
from dlq.groups.models import FailureGroup


class Action(models.Model):
    """One thing that one person did, to a failure group or to any number of dead letters."""

    class Verb(models.TextChoices):
        ASSIGN = "assign"
        NOTE = "note"
        DISCARD = "discard"
        RESTORE = "restore"
        PURGE = "purge"

    class State(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    verb = models.CharField(max_length=10, choices=Verb)
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    actor = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    asked_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    job = models.OneToOneField(Job, models.PROTECT, related_name="+", null=True)

    reason = models.TextField(blank=True)
    assignee = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False, null=True)
    sealed_note = models.BinaryField(null=True)
    """A note may quote a payload, so it is kept, shown and purged like one."""
    purged = models.BigIntegerField(default=0)
    """How many of a note's dead letters have been purged since."""

    group = models.ForeignKey(FailureGroup, models.PROTECT, related_name="+", null=True)
    """Set if it was done to the group itself. It then has no batches."""
    criteria = models.JSONField(default=dict)
    """The filter, without the values that could come from a payload."""
    total = models.BigIntegerField(default=0)
    """How many dead letters were frozen into its batches."""
    reached = models.BigIntegerField(default=0)
    done = models.BigIntegerField(default=0)
    left_out = models.JSONField(default=dict)
    """How many matched and were not acted on, by the sentence that says why."""

    def __str__(self) -> str:
        return f"action {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("action", args=[self.pk])

    @property
    def title(self) -> str:
        verb = "Note on" if self.verb == self.Verb.NOTE else self.verb.capitalize()
        if self.group_id:
            return f"{verb} failure group {self.group_id}"
        return f"{verb} {count(self.total, 'dead letter')}"

    def drop_spent_note(self) -> None:
        if self.state != self.State.RUNNING and self.purged >= self.done:
            self.sealed_note = None

    @property
    def seconds_left(self) -> float | None:
        if self.state != self.State.RUNNING or not self.reached:
            return None
        spent = (timezone.now() - self.asked_at).total_seconds()
        return spent * (self.total - self.reached) / self.reached


class Batches(models.QuerySet["ActionBatch"]):
    def touching(self, consumer: Consumer, ids: list[int]) -> "Batches":
        """Those that acted on any of these dead letters."""
        span = (min(ids), max(ids) + 1)
        return self.filter(
            consumer=consumer, run_at__isnull=False, span__overlap=span, ids__overlap=ids
        )


class ActionBatch(models.Model):
    """Some of one consumer's dead letters. Until it is run it is a part of the action's frozen
    scope, and from then on a line in the history of each."""

    action = models.ForeignKey(Action, models.PROTECT, related_name="batches")
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    ids = ArrayField(models.BigIntegerField())
    """Once it is run, only those that were acted on."""
    span = BigIntegerRangeField()
    """Covers the ids, so that one index entry serves them all."""
    run_at = models.DateTimeField(null=True)

    objects = Batches.as_manager()

    class Meta:
        indexes = [
            GistIndex(fields=["span"], condition=Q(run_at__isnull=False), name="batches_by_span")
        ]

    def __str__(self) -> str:
        return f"batch {self.pk} of action {self.action_id}"
