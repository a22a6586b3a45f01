from datetime import datetime, timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from towpath.wire import control

_LONGEST_NOTICE = timedelta(minutes=15)


class Pause(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="pauses")
    topic = models.CharField(max_length=255, blank=True, default="")
    """Blank is every topic."""
    partitions = ArrayField(models.IntegerField(), default=list)
    """Empty is every partition."""
    reason = models.TextField()
    resume_plan = models.TextField()
    owner = models.ForeignKey(User, models.PROTECT, related_name="+")
    deadline = models.DateTimeField()
    resumes_itself = models.BooleanField(default=False)
    """Otherwise it holds past its deadline, and is overdue: an unattended resume can do harm."""
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    """Null on one that only the control topic remembered."""
    asked_at = models.DateTimeField(default=timezone.now)
    extended_at = models.DateTimeField(null=True)
    extension_reasons = ArrayField(models.TextField(), default=list)
    control_version = models.BigIntegerField(default=0)
    """The first version of the control record with its last change."""
    in_effect_at = models.DateTimeField(null=True)
    """When it was first seen to be in effect."""
    ended_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    """Null on one that has ended: it did so by itself."""
    ended_at = models.DateTimeField(null=True)
    resumed_at = models.DateTimeField(null=True)
    """When it was first seen, after its end, to hold nothing back."""

    is_made_elsewhere = models.BooleanField(default=False)
    """For an observed consumer, Towpath only keeps the record, and watches the offsets."""
    commits = models.JSONField(default=dict)
    """Of one made elsewhere: each covered partition's committed offset, as last seen."""
    moved_at = models.DateTimeField(null=True)
    """When one of those last changed."""

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~Q(reason="") & ~Q(resume_plan="") & Q(deadline__gt=F("asked_at")),
                name="no_silent_pause",
            ),
            models.CheckConstraint(
                condition=~Q(topic="") | Q(partitions=[]), name="paused_partitions_have_a_topic"
            ),
            models.CheckConstraint(
                condition=Q(is_made_elsewhere=False) | Q(resumes_itself=False),
                name="only_our_pauses_resume_themselves",
            ),
        ]
        indexes = [models.Index(fields=["consumer", "ended_at"])]

    def __str__(self) -> str:
        return f"pause {self.pk} of {self.consumer}"

    def as_told(self) -> control.Pause:
        """What instances are told. Retry and replay topics mix the records of every source
        partition, so any pause holds them whole."""
        definition = self.consumer.definition
        shared = (t for t in definition.subscribed_topics if t not in definition.topics)
        return control.Pause(
            id=self.pk,
            topic=self.topic or None,
            partitions=tuple(self.partitions) or None,
            along=tuple(shared) if self.topic and not self.is_made_elsewhere else (),
            resume_at=self.deadline if self.resumes_itself else None,
        )

    def covers(self, topic: str, partition: int) -> bool:
        return not self.topic or self.as_told().covers(topic, partition)

    @property
    def is_whole(self) -> bool:
        return not self.topic

    @property
    def scope(self) -> str:
        if not self.partitions:
            return self.topic or "every topic"
        numbers = ", ".join(map(str, self.partitions))
        return f"partition{'s' if self.partitions[1:] else ''} {numbers} of {self.topic}"

    def end(self, now: datetime) -> datetime | None:
        """When it ended, if it has. Instances do not wait for the row to say so."""
        has_lapsed = self.resumes_itself and self.deadline <= now
        return self.ended_at or (self.deadline if has_lapsed else None)

    @property
    def is_overdue(self) -> bool:
        now = timezone.now()
        return self.end(now) is None and self.deadline <= now

    @property
    def remind_at(self) -> datetime:
        """With a quarter of its time left, and no earlier than a quarter of an hour before."""
        granted = self.deadline - (self.extended_at or self.asked_at)
        return self.deadline - min(granted / 4, _LONGEST_NOTICE)

    @property
    def reminder_due(self) -> bool:
        """Until the deadline. From then on it is overdue, or has ended."""
        return self.ended_at is None and self.remind_at <= timezone.now() < self.deadline
