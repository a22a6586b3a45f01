"""Keeps a copy of each record that can be skipped, so that no page has to wait for Kafka."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from confluent_kafka import KafkaException
from django.db.models import Prefetch
from django.utils import timezone

from consumers.clearance import cleared_topics
from consumers.models import Instance
from consumers.telemetry.problems import troubles_of
from controlplane.clusters.models import FRESH_FOR, Cluster
from controlplane.watcher import Duty
from dlq.blocking.models import BlockingRecord
from dlq.originals.lookup import Answers, Lack, Lookup, Place

MOST_OF_A_CONSUMER = 50
_MAX_BYTES = 2**20
_FETCH_SECONDS = 3
_TRY_AGAIN_AFTER = timedelta(seconds=30)

Key = tuple[int, str, int, int]
"""A consumer's id, a topic, a partition and an offset."""


class Fetcher(Duty):
    interval = 2

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._lookup = Lookup(cluster)

    def close(self) -> None:
        self._lookup.close()

    def step(self) -> None:
        wanted = dict.fromkeys(self._wanted())
        rows = BlockingRecord.objects.filter(consumer__cluster=self.cluster)
        places = rows.values_list("pk", "consumer_id", "topic", "partition", "offset")
        rows.filter(pk__in=[row[0] for row in places if row[1:] not in wanted]).delete()
        settled = places.exclude(
            sealed_record=None, fetched_at__lt=timezone.now() - _TRY_AGAIN_AFTER
        )
        have = {row[1:] for row in settled}
        if missing := [key for key in wanted if key not in have]:
            self._fetch(missing)

    def _wanted(self) -> Iterator[Key]:
        recent = Instance.objects.filter(reported_at__gt=timezone.now() - FRESH_FOR)
        consumers = self.cluster.consumers.filter(pk__in=recent.values("consumer"))
        loaded = consumers.select_related("approved", "latest__approval")
        for consumer in loaded.prefetch_related(Prefetch("instances", recent)):
            places = [trouble.skippable for trouble in troubles_of(consumer) if trouble.skippable]
            for place in places[:MOST_OF_A_CONSUMER]:
                if place[0] in cleared_topics(consumer):
                    yield consumer.pk, *place

    def _fetch(self, keys: list[Key]) -> None:
        answers: Answers = {}
        with suppress(KafkaException):
            answers = self._lookup.find([Place(*key[1:]) for key in keys], _FETCH_SECONDS)
        for consumer_id, topic, partition, offset in keys:
            sealed, absence = _kept(answers, Place(topic, partition, offset))
            BlockingRecord.objects.update_or_create(
                {"sealed_record": sealed, "absence": absence, "fetched_at": timezone.now()},
                consumer_id=consumer_id,
                topic=topic,
                partition=partition,
                offset=offset,
            )


def _kept(answers: Answers, place: Place) -> tuple[bytes | None, str]:
    """The sealed record, or why there is none."""
    found = answers.get(place, Lack.DENIED)
    if found is Lack.DENIED:
        return None, "Kafka did not answer, or did not let Towpath read it. Towpath keeps trying."
    if found is Lack.GONE:
        return None, "Kafka no longer has this record."
    sealed = found.record.sealed()
    if max(len(found.record.value or b""), len(sealed)) > _MAX_BYTES:
        return None, "It is over 1 MiB, which is too large to show."
    return sealed, ""
