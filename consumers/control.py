"""Keeps each managed consumer's record on the control topic equal to what the database says."""

import logging

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from django.db import transaction

from consumers import restoring
from consumers.registry.models import Consumer
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.jobs.leases import Lease
from controlplane.jobs.tasks import enqueue
from controlplane.watcher import Duty
from towpath import topics
from towpath.kafka.acls import Acl, needing
from towpath.names import CONTROL_TOPIC
from towpath.wire.control import ControlRecord, Pause, Skip

logger = logging.getLogger(__name__)

_MAX_VERSION = 2**62


def announce(consumer: Consumer) -> None:
    """Call it after changing a locked consumer's approved revision, pauses, skips or plans."""
    if consumer.definition.is_managed:
        consumer.control_version += 1
        enqueue("publish", consumer.pk)
    else:
        consumer.published_version = consumer.control_version
    consumer.save(update_fields=["control_version", "published_version"])


def record_of(consumer: Consumer) -> ControlRecord:
    active = consumer.pauses.filter(ended_at=None, is_made_elsewhere=False).order_by("pk")
    under_way = {"started_at__isnull": False, "ended_at": None}
    return ControlRecord(
        consumer=consumer.name,
        version=consumer.control_version,
        revision=consumer.current.number,
        definition=consumer.definition.as_brief_data(),
        is_retired=bool(consumer.retired_at),
        # An instance that started while it was being retired holds, and handles nothing.
        pauses=(Pause(id=0),) if consumer.retired_at else tuple(p.as_told() for p in active),
        skips=tuple(
            Skip(topic=s.topic, partition=s.partition, offset=s.offset, hangs=s.kind == "stuck")
            for s in consumer.skips.filter(passed_at=None).order_by("pk")
        ),
        backfills=tuple(backfill.as_told() for backfill in consumer.backfills.filter(**under_way)),
        step_out=next((reset.as_told() for reset in consumer.resets.filter(**under_way)), None),
    )


def run_job(lease: Lease) -> bool:
    """Tries once, for speed. Trying again is the reconciler's work."""
    consumer = Consumer.objects.get(pk=lease.job.subject_id)
    if consumer.cluster.allow_writes and consumer.published_version < consumer.control_version:
        publish(consumer)
    return True


def publish(consumer: Consumer, seen: ControlRecord | None = None) -> None:
    """Makes the consumer's topics and sends its latest state, above a differing record that was
    `seen` on the topic. A failure is left on the consumer, for its page."""
    if seen:
        _outrank(consumer, seen)
    try:
        _make_topics(consumer)
        _send(consumer)
    except KafkaException as error:
        failure = f"Kafka said: {kafka.explain(error)}"
        logger.warning("Cannot publish %s. %s", consumer, failure)
        Consumer.objects.filter(pk=consumer.pk).update(publish_error=failure)


@transaction.atomic
def _outrank(stale: Consumer, seen: ControlRecord) -> None:
    consumer = stale.locked()
    if seen.version >= consumer.control_version and seen != record_of(consumer):
        consumer.control_version = seen.version + 1
        consumer.save(update_fields=["control_version"])
        restoring.take_over(consumer, seen)


def _make_topics(consumer: Consumer) -> None:
    known = consumer.cluster.topics or {}
    wanted = () if consumer.retired_at else (CONTROL_TOPIC, *consumer.definition.own_topics)
    if not all(topic in known for topic in wanted):
        admin = kafka.topic_maker(consumer.cluster)
        topics.create_control_topic(admin)
        topics.create_own_topics(admin, consumer.definition)


@transaction.atomic
def _send(stale: Consumer) -> None:
    # The lock lasts until the broker has answered, so no older state can follow a newer one.
    consumer = stale.locked()
    if consumer.approved_id != stale.approved_id:
        return  # The newer revision's topics may not exist yet. Its own job publishes it.
    with needing(Acl("Write", "topic", CONTROL_TOPIC)):
        _deliver(kafka.producer(consumer.cluster), record_of(consumer))
    consumer.published_version, consumer.publish_error = consumer.control_version, ""
    consumer.save(update_fields=["published_version", "publish_error"])


def _deliver(producer: Producer, record: ControlRecord) -> None:
    results: list[KafkaError | None] = []
    producer.produce(
        CONTROL_TOPIC,
        key=record.consumer,
        value=record.encode(),
        on_delivery=lambda error, _: results.append(error),
    )
    while not results:  # Bounded by the producer's message timeout.
        producer.poll(0.05)
    if results[0]:
        raise KafkaException(results[0])


class Reconciler(Duty):
    """Publishes again where the topic and the database differ: after a failed job, once writes are
    allowed, or after either was restored."""

    interval = 1

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._reader = kafka.reader(cluster)
        self._topic_id: str | None = None
        self._last: dict[str, ControlRecord | None] = {}
        self._highest: dict[str, ControlRecord] = {}
        self._unchecked: set[str] = set()
        """Consumers whose last record has not been compared in full."""
        self._caught_up = False

    def close(self) -> None:
        self._reader.close()

    def step(self) -> None:
        managed = self.cluster.consumers.filter(approved__data__mode="managed")
        if not self.cluster.allow_writes or not managed.exists() or not self._read_to_end():
            return
        for pk, name, wanted, published in managed.values_list(
            "pk", "name", "control_version", "published_version"
        ):
            if not self._agrees(name, wanted) or published < wanted:
                publish(Consumer.objects.get(pk=pk), self._highest.get(name))
            elif name in self._unchecked:
                consumer = Consumer.objects.get(pk=pk)
                if record_of(consumer) != self._last[name]:
                    publish(consumer, self._highest[name])
        self._unchecked.clear()

    def _agrees(self, name: str, version: int) -> bool:
        last = self._last.get(name)
        return last is not None and last.version == self._highest[name].version == version

    def _read_to_end(self) -> bool:
        found = kafka.describe_topics(self.cluster, [CONTROL_TOPIC]).get(CONTROL_TOPIC)
        if found is None:
            topics.create_control_topic(kafka.topic_maker(self.cluster))
            return False
        if found.id != self._topic_id:
            self._topic_id, self._last, self._caught_up = found.id, {}, False
            self._reader.assign([TopicPartition(CONTROL_TOPIC, 0, OFFSET_BEGINNING)])
        while (message := self._reader.poll(0 if self._caught_up else 1)) is not None:
            if error := message.error():
                self._caught_up |= error.code() == KafkaError._PARTITION_EOF
            else:
                self._note(message)
        return self._caught_up

    def _note(self, message: Message) -> None:
        name = (message.key() or b"").decode(errors="replace")
        self._unchecked.add(name)
        try:
            record = ControlRecord.decode(message.value() or b"")
        except (msgspec.DecodeError, UnicodeDecodeError):
            record = None
        if record is None or record.version > _MAX_VERSION:
            self._last[name] = None
            return
        self._last[name] = record
        if name not in self._highest or record.version >= self._highest[name].version:
            self._highest[name] = record
