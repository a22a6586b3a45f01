"""One list of what happened to a consumer, by people and machines alike."""

import re

from django.db import models
from django.db.models import Subquery
from django.utils import timezone

from consumers.registry.models import Consumer

_PAGE = 15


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


def page(consumer: Consumer, before: str) -> tuple[list[TimelineEvent], int | None]:
    """The latest events, or those before the one with that id; and the id for the next page.

    They go by time and not by id, since an instance may report an event long after it.
    """
    events = consumer.timeline.order_by("-at", "-pk")
    if re.fullmatch(r"[0-9]{1,18}", before):
        at = Subquery(consumer.timeline.filter(pk=before).values("at"))
        events = events.filter(at__lte=at).exclude(at=at, pk__gte=before)
    found = list(events[: _PAGE + 1])
    return found[:_PAGE], found[_PAGE - 1].pk if found[_PAGE:] else None
