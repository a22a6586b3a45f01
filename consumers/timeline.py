"""One list of what happened to a consumer, by people and machines alike."""

from django.db import models
from django.utils import timezone

from consumers.registry.models import Consumer


class TimelineEvent(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="timeline", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=30)
    summary = models.TextField()
    instance = models.CharField(max_length=255, blank=True)

    class Meta:
        indexes = [models.Index(fields=["consumer", "-at"])]

    def __str__(self) -> str:
        return self.summary


def note(consumer: Consumer, kind: str, summary: str) -> None:
    TimelineEvent.objects.create(consumer=consumer, kind=kind, summary=summary)
