"""Moves a partition's cursor together with what it passes, so that each record is stored once.

A watcher reads on from where a cursor once stood. What lies before the cursor now was stored by
another, and is dropped. Locks are taken on cursors first, then on consumers.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from confluent_kafka import Message
from django.db import transaction
from django.db.models import Count, Min, QuerySet

from consumers import timeline
from consumers.models import Consumer
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from dlq.ingest import losses, storing
from dlq.ingest.models import PartitionCursor
from dlq.ingest.routing import Readers
from dlq.records import Record


class Source(NamedTuple):
    cluster: Cluster
    name: str
    topic: kafka.Topic
    readers: Readers

    @property
    def cursors(self) -> QuerySet[PartitionCursor]:
        rows = PartitionCursor.objects.filter(
            cluster=self.cluster, topic=self.name, topic_id=self.topic.id
        )
        return rows.order_by("partition")


@dataclass
class Reading:
    """What one turn brought from one partition."""

    messages: list[Message] = field(default_factory=list)
    next_offset: int = 0
    """At the partition's end it also passes transaction markers, which are no loss."""
    is_out_of_range: bool = False


def offsets(source: Source) -> dict[int, int]:
    """Where to read on. A new partition starts at 0, so that what it has lost comes to light."""
    found = dict(source.cursors.values_list("partition", "offset"))
    missing = [number for number in range(source.topic.partitions) if number not in found]
    same = {"cluster": source.cluster, "topic": source.name, "topic_id": source.topic.id}
    made = [PartitionCursor(partition=number, **same) for number in missing]
    PartitionCursor.objects.bulk_create(made, ignore_conflicts=True)
    return found | dict.fromkeys(missing, 0)


@transaction.atomic
def advance(source: Source, readings: dict[int, Reading]) -> None:
    arrivals, moved = [], []
    for cursor in source.cursors.filter(partition__in=readings).select_for_update():
        reading, log = readings[cursor.partition], (cursor.topic, cursor.log_id, cursor.partition)
        for message in reading.messages:
            if (offset := message.offset() or 0) >= cursor.offset:
                arrivals.append(storing.Arrival(*log, offset, Record.of(message)))
        if reading.next_offset > cursor.offset:
            cursor.offset = reading.next_offset
            moved.append(cursor)
    storing.store(source.readers, arrivals)
    PartitionCursor.objects.bulk_update(moved, ["offset"])


@transaction.atomic
def bring_within(source: Source, partition: int, stood_at: int, start: int, end: int) -> None:
    """Moves a cursor that lies outside its log. `stood_at` was read before the log's bounds: if
    the cursor has moved since, they may be out of date."""
    rows = source.cursors.filter(partition=partition, offset=stood_at)
    cursor = rows.select_for_update().first()
    if cursor is None or start <= cursor.offset <= end:
        return
    if cursor.offset < start:
        losses.record(source.readers.consumers, cursor, start)
        cursor.offset = start
    else:
        summary = (
            f"Kafka cut partition {partition} of {source.name} back from offset {cursor.offset:,} "
            f"to {end:,} or earlier. Dead letters written to it during the cut may be missing."
        )
        for consumer in source.readers.consumers:
            timeline.note(consumer, "dead-letters-lost", summary)
        cursor.offset, cursor.rewinds = end, cursor.rewinds + 1
    cursor.save()


def reached_end_at(consumer: Consumer) -> datetime | None:
    """Everything that its dead-letter topic held at this time has been stored."""
    topic = consumer.definition.dead_letter_topic or ""
    rows = PartitionCursor.objects.filter(cluster=consumer.cluster_id, topic=topic)
    logs = rows.values("topic_id").annotate(
        at=Min("reached_end_at"), behind=Count("pk") - Count("reached_end_at")
    )
    return max((log["at"] for log in logs if not log["behind"]), default=None)
