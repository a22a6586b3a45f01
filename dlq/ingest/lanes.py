"""Reads many topics so that a flood in one does not delay the others.

A Kafka client has one queue for all its partitions, where a record waits behind all that was
fetched before it. So calm topics share one client, and a topic that floods is moved to another.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from confluent_kafka import KafkaError, Message, TopicPartition

from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from dlq.ingest.cursors import Reading

BATCH_RECORDS = 1000
FLOOD_LANES = 4
"""Further floods share them."""

_BATCH_BYTES = 4 * 1024 * 1024
_CALM_AFTER_SECONDS = 10
_TUNING = {
    "auto.offset.reset": "error",
    # These bound memory. The one in bytes counts values and not headers, where the traces are.
    "queued.min.messages": 2 * BATCH_RECORDS,
    "queued.max.messages.kbytes": 8 * 1024,
    "fetch.max.bytes": 1024 * 1024,
    "max.partition.fetch.bytes": 256 * 1024,
}

Batch = dict[str, dict[int, Reading]]


class Lane:
    def __init__(self, cluster: Cluster) -> None:
        self._reader = kafka.reader(cluster, tuning=_TUNING)
        self.topics: dict[str, list[TopicPartition]] = {}

    def add(self, topic: str, offsets: dict[int, int]) -> None:
        self.topics[topic] = [TopicPartition(topic, *place) for place in offsets.items()]
        self._reader.incremental_assign(self.topics[topic])

    def drop(self, topic: str) -> None:
        self._reader.incremental_unassign(self.topics.pop(topic))

    def take(self, wait: float) -> list[Message]:
        """`consume` would sit out the whole wait for a batch that is not full."""
        first = self._reader.poll(wait)
        return [] if first is None else [first, *self._reader.consume(BATCH_RECORDS - 1, 0)]

    def close(self) -> None:
        self._reader.close()


class Lanes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._calm = Lane(cluster)
        self._floods: list[Lane] = []
        self._flooded_at: dict[str, float] = {}
        self._placed: dict[str, Lane] = {}

    def __iter__(self) -> Iterator[Lane]:
        return iter([self._calm, *self._floods])

    def read(self, lane: Lane, wait: float) -> Batch:
        batch: Batch = defaultdict(lambda: defaultdict(Reading))
        messages = lane.take(wait)
        for message in messages:
            topic, error = message.topic(), message.error()
            if topic not in lane.topics:
                continue
            reading = batch[topic][message.partition() or 0]
            if error is None:
                reading.messages.append(message)
                reading.next_offset = (message.offset() or 0) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                reading.next_offset = message.offset() or 0
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                reading.is_out_of_range = True
        records = [message for message in messages if message.error() is None]
        if len(messages) == BATCH_RECORDS or sum(map(len, records)) > _BATCH_BYTES:
            for topic, _ in Counter(record.topic() for record in records).most_common(1):
                self._flooded_at[topic or ""] = time.monotonic()
        return batch

    def misplaced(self) -> list[str]:
        """The topics that have begun or ceased to flood."""
        since = time.monotonic() - _CALM_AFTER_SECONDS
        self._flooded_at = {topic: at for topic, at in self._flooded_at.items() if at > since}
        calmed = [t for lane in self._floods for t in lane.topics if t not in self._flooded_at]
        return calmed + [topic for topic in self._flooded_at if topic in self._calm.topics]

    def follow(self, topic: str, offsets: dict[int, int]) -> None:
        """Reads the topic from these offsets on, and forgets what was fetched of it."""
        if earlier := self._placed.pop(topic, None):
            earlier.drop(topic)
            if earlier is not self._calm and not earlier.topics:
                self._floods.remove(earlier)
                earlier.close()
        self._placed[topic] = self._for_flood() if topic in self._flooded_at else self._calm
        self._placed[topic].add(topic, offsets)

    def close(self) -> None:
        for lane in self:
            lane.close()

    def _for_flood(self) -> Lane:
        if len(self._floods) < FLOOD_LANES:
            self._floods.append(Lane(self._cluster))
        return min(self._floods, key=lambda lane: len(lane.topics))
