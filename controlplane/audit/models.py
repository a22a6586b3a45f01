from typing import Any

import pgtrigger
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from controlplane.audit import actions
from controlplane.jobs.models import Job
from towpath.audit import links

LONGEST_TICKET = 200


class AuditEvent(models.Model):
    """Names are copied, not referenced, so that an event reads the same for ever."""

    position = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField()
    """Never earlier than the event before, so a period is one stretch of the chain."""
    actor = models.CharField(max_length=150, blank=True)
    """Empty when Towpath itself acted, or someone who had not signed in."""
    token = models.TextField(blank=True, default="")
    action = models.CharField(max_length=50)
    subject_kind = models.CharField(max_length=50)
    subject_id = models.CharField(max_length=50)
    subject = models.TextField()
    consumer = models.CharField(max_length=100, blank=True)
    team = models.CharField(max_length=100, blank=True, default="")
    reason = models.TextField(blank=True)
    ticket = models.CharField(max_length=LONGEST_TICKET, blank=True, default="")
    details = models.JSONField(default=dict)
    exception = models.CharField(max_length=20, blank=True, default="")
    address = models.CharField(max_length=45, blank=True, default="")
    request_id = models.CharField(max_length=32, blank=True, default="")
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [
            *(
                models.Index(fields=[field, "-position"])
                for field in ("consumer", "actor", "action", "team")
            ),
            models.Index(fields=["at", "position"]),
            models.Index(fields=["subject_kind", "subject_id", "-position"]),
            models.Index(fields=["ticket"], condition=~Q(ticket=""), name="events_by_ticket"),
            models.Index(
                fields=["request_id"], condition=~Q(request_id=""), name="events_by_request"
            ),
            models.Index(fields=["position"], condition=~Q(exception=""), name="exceptions"),
            models.Index(
                fields=["exception", "-position"],
                condition=~Q(exception=""),
                name="exceptions_by_kind",
            ),
            models.Index(
                fields=["position"],
                condition=Q(action__in=actions.INTERVENTIONS),
                name="interventions",
            ),
        ]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete),
            pgtrigger.Trigger(
                name="never_emptied",
                when=pgtrigger.Before,
                operation=pgtrigger.Truncate,
                level=pgtrigger.Statement,
                func="RAISE EXCEPTION 'Cannot truncate the audit log';",
            ),
        ]

    def __str__(self) -> str:
        return f"event {self.position}"

    @property
    def sentence(self) -> str:
        return actions.sentence(self.actor, self.action, self.subject, self.consumer)

    def canonical(self) -> dict[str, Any]:
        """What is hashed."""
        return {field: getattr(self, field) for field in links.FIELDS} | {
            "at": links.stamp(self.at)
        }


class Head(models.Model):
    """The chain's end, in one row. Its lock puts writers in order."""

    position = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_audit_head")]

    def __str__(self) -> str:
        return "history"

    def get_absolute_url(self) -> str:
        return reverse("integrity")


class Outlet(models.Model):
    """How far heads or events have been sent to one destination."""

    carries = models.CharField(max_length=10)
    """`heads` or `events`."""
    destination = models.TextField()
    position = models.BigIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["carries", "destination"], name="one_outlet_each")
        ]

    def __str__(self) -> str:
        return f"{self.carries} to {self.destination}"


class RefusalCount(models.Model):
    """How often one source has been refused since `since`."""

    source = models.CharField(max_length=200, unique=True)
    since = models.DateTimeField(default=timezone.now)
    count = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.source


class Check(models.Model):
    """One walk of the chain. Unsaved, it serves the command."""

    asked_by = models.CharField(max_length=150, blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    pasted_heads = models.JSONField(default=list)
    job = models.OneToOneField(Job, models.PROTECT, related_name="+", null=True)
    total = models.BigIntegerField()
    head_hash = models.CharField(max_length=64, blank=True)
    """With `total`, the head row as the check began."""
    position = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, blank=True)
    """With `position`, how far the chain has been found whole."""
    vouched_to = models.BigIntegerField(default=0)
    vouched_at = models.CharField(max_length=30, blank=True)
    """The latest event that a published head matched, and when that head was published."""
    finding = models.TextField(blank=True)
    """The first break."""
    obstacle = models.TextField(blank=True)
    """Why some published heads could not be read."""
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["finished_at"],
                condition=Q(finished_at=None),
                nulls_distinct=False,
                name="one_check_at_a_time",
            )
        ]

    def __str__(self) -> str:
        return f"check {self.pk}"

    @property
    def state(self) -> str:
        if not self.finished_at:
            return "running"
        return "broken" if self.finding else "unconfirmed" if self.obstacle else "whole"

    @property
    def verdict(self) -> str:
        if not self.finished_at:
            return f"{self.position:,} of {self.total:,} events are checked."
        if self.finding:
            return self.finding
        if self.obstacle:
            return f"The {self.total:,} events agree with each other, but {self.obstacle}"
        return f"The history is whole: {self.total:,} events."

    @property
    def reach(self) -> str:
        """What a chain that is whole does and does not rule out."""
        if self.state != "whole":
            return ""
        if not self.vouched_to:
            return (
                "It was compared with no published head, so someone who can write to the "
                "database could have rewritten or cut off all of it."
            )
        vouched = (
            f"A head published at {self.vouched_at} vouches for events 1 to {self.vouched_to:,}."
        )
        return f"{vouched} A rewrite or removal of later events would not show."
