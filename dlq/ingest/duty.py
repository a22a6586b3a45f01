"""Copies the dead-letter topics that may be read into PostgreSQL, each record once."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition
from django.db import transaction
from django.utils import timezone

from consumers.clearance import dead_letter_readers
from consumers.models import Consumer
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from dlq import states
from dlq.formats import read_failure
from dlq.models import DeadLetter, IngestCursor
from dlq.records import Glance, Record

_REFRESH_SECONDS = 1
_BATCH_RECORDS = 500
_BATCH_BYTES = 16 * 1024 * 1024
_EPOCH = datetime.fromtimestamp(0, UTC)


class Source(NamedTuple):
    consumer: Consumer
    topic: kafka.Topic


class Ingest(Duty):
    """An error between reading and storing ends this object. The next starts from the cursors."""

    interval = 0

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._reader = kafka.reader(cluster)
        self._sources: dict[str, Source] = {}
        self._refresh_at = 0.0
        self._stale = False
        """Records were read and not stored: nothing is stored until reading starts again."""

    def close(self) -> None:
        self._reader.close()

    def step(self) -> None:
        if time.monotonic() >= self._refresh_at:
            self._follow(self._wanted())
            self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        batches = self._read()
        # A topic that was made again since the last look must not be stored under its old id.
        present = kafka.describe_topics(self.cluster, {topic for topic, _ in batches})
        for (topic, partition), messages in batches.items():
            source = self._sources[topic]
            if present.get(topic) == source.topic and not self._stale:
                _store(source, partition, messages)
            else:
                self._stale = True

    def _wanted(self) -> dict[str, Source]:
        owners = dead_letter_readers(self.cluster)
        topics = kafka.describe_topics(self.cluster, owners)
        return {name: Source(owners[name], topic) for name, topic in topics.items()}

    def _follow(self, sources: dict[str, Source]) -> None:
        if sources == self._sources and not self._stale:
            return
        rows = IngestCursor.objects.filter(consumer__cluster=self.cluster)
        cursors = {(row.consumer_id, row.topic_id, row.partition): row.offset for row in rows}
        self._reader.assign(
            [
                TopicPartition(name, p, cursors.get((consumer.pk, topic.id, p), OFFSET_BEGINNING))
                for name, (consumer, topic) in sources.items()
                for p in range(topic.partitions)
            ]
        )
        self._sources, self._stale = sources, False

    def _read(self) -> dict[tuple[str, int], list[Message]]:
        batches: dict[tuple[str, int], list[Message]] = defaultdict(list)
        size = 0
        for turn in range(_BATCH_RECORDS):
            message = self._reader.poll(0 if turn else 0.25)
            if message is None:
                break
            if not message.error():
                batches[message.topic() or "", message.partition() or 0].append(message)
                size += len(message)
                if size > _BATCH_BYTES:
                    break
        return batches


@transaction.atomic
def _store(source: Source, partition: int, messages: list[Message]) -> None:
    letters = [_dead_letter(source, message) for message in messages]
    cursor, _ = IngestCursor.objects.select_for_update().get_or_create(
        consumer=source.consumer, topic_id=source.topic.id, partition=partition
    )
    if letters := [letter for letter in letters if letter.offset >= cursor.offset]:
        DeadLetter.objects.bulk_create(letters)
        cursor.offset = letters[-1].offset + 1
        cursor.save()
        states.add_open(source.consumer, len(letters))
        Consumer.objects.filter(pk=source.consumer.pk).update(dead_lettered_at=timezone.now())


def _dead_letter(source: Source, message: Message) -> DeadLetter:
    record = Record.of(message)
    failure = read_failure(record)
    stamp = failure.stamp
    return DeadLetter(
        consumer=source.consumer,
        topic=message.topic() or "",
        topic_id=source.topic.id,
        partition=message.partition() or 0,
        offset=message.offset() or 0,
        failed_at=_moment(message.timestamp()[1]),
        format=failure.format,
        reason=_label(stamp.reason),
        error_class=_label(stamp.error_class),
        event_type=_label(stamp.event_type),
        attempts=stamp.attempts,
        origin_topic=_label(stamp.origin_topic),
        origin_partition=stamp.origin_partition,
        origin_offset=stamp.origin_offset,
        is_whole=not (record.headers_lost or stamp.not_copied),
        size=len(record.value or b""),
        sealed_record=record.sealed(),
        sealed_glance=Glance.of(record.key, stamp.error_message or "").sealed(),
    )


def _label(text: str | None) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return (text or "")[:255].replace("\x00", "\ufffd")


def _moment(milliseconds: int) -> datetime:
    now = timezone.now()
    plausible = 0 < milliseconds <= now.timestamp() * 1000
    return _EPOCH + timedelta(milliseconds=milliseconds) if plausible else now
