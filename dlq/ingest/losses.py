"""Dead letters that retention removed before they were read."""

from collections.abc import Iterable

from django.db.models import QuerySet

from consumers import timeline
from consumers.models import Consumer
from dlq.ingest.models import Loss, PartitionCursor


def losses_of(consumers: Iterable[Consumer]) -> QuerySet[Loss]:
    """The latest first. Each reads as a sentence."""
    return Loss.objects.filter(consumer__in=consumers).select_related("consumer").order_by("-pk")


def record(readers: Iterable[Consumer], cursor: PartitionCursor, log_start: int) -> None:
    for consumer in readers:
        loss = Loss.objects.create(
            consumer=consumer,
            topic=cursor.topic,
            partition=cursor.partition,
            first_offset=cursor.offset,
            records=log_start - cursor.offset,
            before_first_read=cursor.offset == 0 and not cursor.reached_end_at,
        )
        timeline.note(consumer, "dead-letters-lost", str(loss))
