from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.alerts.kinds import KINDS, Kind
from controlplane.clusters.models import Cluster
from controlplane.jobs.models import Job

IDENTITY = ("kind", "subject_kind", "subject_id", "key")


class About(models.Model):
    """Names one condition of one subject."""

    kind = models.CharField(max_length=30)
    subject_kind = models.CharField(max_length=50)
    subject_id = models.CharField(max_length=100)
    key = models.CharField(max_length=255, blank=True)
    """Tells apart a subject's alerts of one kind: a topic, a pause, or a rule of the review."""
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")

    class Meta:
        abstract = True

    @property
    def identity(self) -> tuple[str, ...]:
        return tuple(getattr(self, field) for field in IDENTITY)


class Onset(About):
    """A condition that holds, but not yet for long enough to fire."""

    since = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=IDENTITY, name="one_onset_to_a_condition")]

    def __str__(self) -> str:
        return f"{self.kind} since {self.since}"


class Alert(About):
    """One stretch of time for which a condition held. If it comes back, that is a new alert."""

    subject = models.TextField()
    url = models.TextField()
    consumer = models.CharField(max_length=100, blank=True, db_index=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+", null=True)
    """Null when it concerns every team on the cluster."""
    person = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    """Who is told besides the team."""
    summary = models.TextField()
    """As of the last look. Never a payload or an error's message."""
    diagnosis = models.TextField(blank=True)
    next_step = models.TextField(blank=True)
    runbook = models.TextField(blank=True)

    fired_at = models.DateTimeField(default=timezone.now)
    clear_since = models.DateTimeField(null=True)
    resolved_at = models.DateTimeField(null=True)
    is_closed = models.BooleanField(default=False)
    """It has resolved, and every channel that heard of it has a delivery that says so."""

    acknowledged_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledgement = models.TextField(blank=True)
    silenced_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    silenced_until = models.DateTimeField(null=True)
    silence_reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=IDENTITY, condition=Q(resolved_at=None), name="an_alert_fires_once"
            )
        ]
        indexes = [
            models.Index(fields=["id"], condition=Q(is_closed=False), name="alerts_open"),
            models.Index(fields=["silenced_until"], name="alerts_silenced"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} alert on {self.subject}"

    def get_absolute_url(self) -> str:
        return reverse("alert", args=[self.pk])

    @property
    def nature(self) -> Kind:
        return KINDS[self.kind]

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "firing"

    @property
    def is_silenced(self) -> bool:
        return self.silenced_until is not None and self.silenced_until > timezone.now()


class Channel(models.Model):
    """Where a team, or one person, is told of alerts."""

    name = models.CharField(max_length=100)
    team = models.ForeignKey(Team, models.PROTECT, related_name="channels", null=True)
    person = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    service = models.CharField(max_length=20)
    sealed_url = models.BinaryField()
    allow_private = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(team=None) ^ Q(person=None), name="a_channel_has_one_owner"
            ),
            models.UniqueConstraint(
                fields=["team", "person", "name"], nulls_distinct=False, name="channel_is_unique"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.team or self.person}"


class Notice(models.Model):
    """News, such as a request for approval. Unlike an alert, it neither repeats nor resolves."""

    title = models.TextField()
    prose = models.TextField()
    url = models.TextField()
    is_urgent = models.BooleanField()
    facts = models.JSONField()
    owed_to = ArrayField(models.BigIntegerField())
    """Ids of the channels that have no delivery of it yet."""
    posted_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.title


class Delivery(models.Model):
    """One notification for one channel. A channel's go in order: only its oldest has a job."""

    class Event(models.TextChoices):
        FIRED = "fired"
        REPEATED = "repeated"
        RESOLVED = "resolved"
        NOTICE = "notice"
        TEST = "test"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries", null=True)
    notice = models.ForeignKey(Notice, models.CASCADE, related_name="deliveries", null=True)
    event = models.CharField(max_length=10, choices=Event)
    job = models.ForeignKey(Job, models.SET_NULL, related_name="+", null=True)
    created_at = models.DateTimeField(default=timezone.now)
    delivered_at = models.DateTimeField(null=True)
    """Set only after the other end has accepted it."""

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(
                fields=["channel", "id"], condition=Q(delivered_at=None), name="deliveries_owed"
            )
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"

    @property
    def obstacle(self) -> str:
        return self.job.obstacle if self.job and not self.delivered_at else ""

    @property
    def state(self) -> str:
        if self.delivered_at:
            return "delivered"
        return "retrying" if self.obstacle else "waiting"


class Pulse(models.Model):
    """Shows that one of the watcher's duties is being done."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    duty = models.CharField(max_length=100)
    due_at = models.DateTimeField()
    """Past this, the duty has gone quiet."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "duty"], name="one_pulse_to_a_duty")
        ]

    def __str__(self) -> str:
        return f"{self.duty} on {self.cluster}"
