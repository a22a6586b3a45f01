"""Keeps a copy of each record that can be skipped, so that no page has to wait for Kafka."""

import time
from collections.abc import Iterator
from datetime import timedelta

from confluent_kafka import KafkaError, TopicPartition
from django.db.models import Prefetch
from django.utils import timezone

from consumers.clearance import cleared_topics
from consumers.models import Instance
from consumers.telemetry.problems import troubles_of
from controlplane.clusters import kafka
from controlplane.clusters.models import FRESH_FOR, Cluster
from controlplane.watcher import Duty
from dlq.blocking.models import BlockingRecord
from dlq.records import Record

MOST_OF_A_CONSUMER = 50
_MAX_BYTES = 2**20
_FETCH_SECONDS = 3
_STEP_SECONDS = 5
_TRY_AGAIN_AFTER = timedelta(seconds=30)
_GONE = "Kafka no longer has this record."

Key = tuple[int, str, int, int]
"""A consumer's id, a topic, a partition and an offset."""


class Fetcher(Duty):
    interval = 2

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._reader = kafka.reader(cluster)

    def close(self) -> None:
        self._reader.close()

    def step(self) -> None:
        wanted = dict.fromkeys(self._wanted())
        rows = BlockingRecord.objects.filter(consumer__cluster=self.cluster)
        places = rows.values_list("pk", "consumer_id", "topic", "partition", "offset")
        rows.filter(pk__in=[row[0] for row in places if row[1:] not in wanted]).delete()
        settled = places.exclude(
            sealed_record=None, fetched_at__lt=timezone.now() - _TRY_AGAIN_AFTER
        )
        have, deadline = {row[1:] for row in settled}, time.monotonic() + _STEP_SECONDS
        for key in wanted:
            if key not in have and time.monotonic() < deadline:
                self._store(*key)

    def _wanted(self) -> Iterator[Key]:
        recent = Instance.objects.filter(reported_at__gt=timezone.now() - FRESH_FOR)
        consumers = self.cluster.consumers.filter(pk__in=recent.values("consumer"))
        loaded = consumers.select_related("approved", "latest__approval")
        for consumer in loaded.prefetch_related(Prefetch("instances", recent)):
            places = [trouble.skippable for trouble in troubles_of(consumer) if trouble.skippable]
            for place in places[:MOST_OF_A_CONSUMER]:
                if place[0] in cleared_topics(consumer):
                    yield consumer.pk, *place

    def _store(self, consumer_id: int, topic: str, partition: int, offset: int) -> None:
        sealed, absence = self._fetch(TopicPartition(topic, partition, offset))
        BlockingRecord.objects.update_or_create(
            {"sealed_record": sealed, "absence": absence, "fetched_at": timezone.now()},
            consumer_id=consumer_id,
            topic=topic,
            partition=partition,
            offset=offset,
        )

    def _fetch(self, place: TopicPartition) -> tuple[bytes | None, str]:
        """The sealed record, or why there is none."""
        self._reader.assign([place])
        message = self._reader.poll(_FETCH_SECONDS)
        self._reader.unassign()
        if message is None:
            return None, "Kafka did not answer in time. Towpath keeps trying."
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            return None, f"Kafka said: {error.str()}"
        if error or message.offset() != place.offset:
            return None, _GONE
        sealed = Record.of(message).sealed()
        if max(len(message), len(sealed)) > _MAX_BYTES:
            return None, "It is over 1 MiB, which is too large to show."
        return sealed, ""
