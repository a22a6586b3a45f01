from datetime import timedelta

from django.db import models
from django.urls import reverse
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User

NEW_FOR = timedelta(days=1)


class FailureGroup(models.Model):
    """Its counts and times are written by the triggers in `counting`, so never save it whole."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)
    version = models.SmallIntegerField()
    """Of the algorithm that made the fingerprint."""

    error_class = models.CharField(max_length=255, blank=True)
    frame = models.CharField(max_length=500, blank=True)
    message = models.TextField(blank=True)
    """Masked, with its ids, numbers and times removed. It is as private as a payload."""

    total = models.BigIntegerField(default=0)
    open = models.BigIntegerField(default=0)
    waiting = models.BigIntegerField(default=0)
    """Open or in a replay. With none, the group has been dealt with."""
    kept = models.BigIntegerField(default=0)
    """Not purged. With none, the message is erased too."""
    keys = models.BigIntegerField(default=0)
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    came_back_at = models.DateTimeField(null=True)
    """When it failed again after it was dealt with. Dealing with it again clears this."""
    assignee = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["consumer", "fingerprint"], name="one_group_a_cause")
        ]

    def __str__(self) -> str:
        return f"failure group {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("failure-group", args=[self.pk])

    @property
    def is_new(self) -> bool:
        fresh = self.first_seen > timezone.now() - NEW_FOR
        return fresh and self.waiting > 0 and not self.came_back_at


class Tally(models.Model):
    """How many of a group's dead letters share a key, an event type or an hour."""

    class Facet(models.TextChoices):
        KEY = "key"
        EVENT_TYPE = "event-type"
        HOUR = "hour"

    group = models.ForeignKey(
        FailureGroup, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    """Unchecked, which spares a query for each key: a tally goes with its last dead letter."""
    facet = models.CharField(max_length=10, choices=Facet)
    value = models.TextField(db_collation="C")
    letters = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["group", "facet", "value"], name="one_tally_a_value")
        ]

    def __str__(self) -> str:
        return f"{self.letters} by {self.facet}"


class StateCount(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=20)
    letters = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["consumer", "state"], name="one_count_a_state")
        ]

    def __str__(self) -> str:
        return f"{self.letters} {self.state}"
