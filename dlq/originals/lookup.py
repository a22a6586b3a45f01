"""Fetches records by their coordinates, many at once."""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, Message, TopicCollection, TopicPartition

from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster
from dlq.records import Record

_MAX_BYTES = 16 * 2**20
_SEEK_BEYOND = 200
"""A shorter gap is quicker to read through than to seek over."""
_TUNING = {
    # A consumer may have failed on a record of a transaction that is still open.
    "isolation.level": "read_uncommitted",
    # A seek throws away what was read ahead, so read little.
    "max.partition.fetch.bytes": 2**16,
    "queued.min.messages": 2000,
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 1,
}


class Place(NamedTuple):
    topic: str
    partition: int
    offset: int


class Found(NamedTuple):
    record: Record
    topic_id: str


Answers = dict[Place, Found | None]
"""None says that Kafka is sure to have no such record. What it did not answer is left out."""
_Queues = dict[offsets.Place, deque[int]]


class _Topic(NamedTuple):
    id: str
    is_led: list[bool]


class Lookup:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._reader = kafka.reader(cluster, tuning=_TUNING)

    def close(self) -> None:
        self._reader.close()

    def find(self, places: Collection[Place], seconds: float) -> Answers:
        """Reads for that long at most, and up to 16 MiB. Raises if the cluster is silent."""
        topics = self._describe({place.topic for place in places})
        queues, absent = self._plan(places, topics)
        records = self._read(queues, time.monotonic() + seconds)
        answers: Answers = dict.fromkeys(absent)
        # A topic that was made again meanwhile must not answer under its old id.
        after = self._describe({place.topic for place in records})
        for place, record in records.items():
            before, now = topics[place.topic], after.get(place.topic)
            if before and now and before.id == now.id:
                answers[place] = None if record is None else Found(record, now.id)
        return answers

    def _describe(self, names: set[str]) -> dict[str, _Topic | None]:
        """None for a topic that does not exist. One that we may not see is left out."""
        if not names:
            return {}
        asked = kafka.admin(self._cluster).describe_topics(
            TopicCollection(list(names)), request_timeout=kafka.TIMEOUT
        )
        topics: dict[str, _Topic | None] = {}
        for name, future in asked.items():
            code = error.args[0].code() if (error := future.exception()) else None
            if code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                topics[name] = None
            elif code != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                found = future.result()
                partitions = sorted(found.partitions, key=lambda partition: partition.id)
                is_led = [bool(each.leader and each.leader.id >= 0) for each in partitions]
                topics[name] = _Topic(str(found.topic_id), is_led)
        return topics

    def _plan(
        self, places: Iterable[Place], topics: dict[str, _Topic | None]
    ) -> tuple[_Queues, list[Place]]:
        """The offsets to read on each partition, in order, and the places that cannot exist."""
        absent, possible = [], []
        for place in sorted({place for place in places if place.topic in topics}):
            topic = topics[place.topic]
            if topic is None or not 0 <= place.partition < len(topic.is_led):
                absent.append(place)
            elif topic.is_led[place.partition]:
                possible.append(place)
        admin = kafka.admin(self._cluster)
        starts = offsets.starts(admin, {place[:2] for place in possible})
        ends = offsets.ends(admin, starts, "read_uncommitted")
        queues: _Queues = defaultdict(deque)
        for place in possible:
            if (where := place[:2]) not in ends:
                continue
            if starts[where] <= place.offset < ends[where]:
                queues[where].append(place.offset)
            else:
                absent.append(place)
        return dict(queues), absent

    def _read(self, queues: _Queues, deadline: float) -> dict[Place, Record | None]:
        records: dict[Place, Record | None] = {}
        size, reader = 0, self._reader
        reader.incremental_assign([TopicPartition(*at, queue[0]) for at, queue in queues.items()])
        while queues and size < _MAX_BYTES and (left := deadline - time.monotonic()) > 0:
            message = reader.poll(left)
            if message is None:
                break
            where = (message.topic() or "", message.partition() or 0)
            if (queue := queues.get(where)) is None:
                continue
            offset = _reached(message)
            # Compaction leaves gaps, over which the broker passes without a word.
            while queue and queue[0] < offset:
                records[Place(*where, queue.popleft())] = None
            if queue and queue[0] == offset and not message.error():
                record = records[Place(*where, queue.popleft())] = Record.of(message)
                size += _size(record)
            if not queue or message.error():
                del queues[where]
                reader.incremental_unassign([TopicPartition(*where)])
            elif queue[0] - offset > _SEEK_BEYOND:
                reader.seek(TopicPartition(*where, queue[0]))
        reader.incremental_unassign([TopicPartition(*where) for where in queues])
        return records


def _reached(message: Message) -> int:
    """The offset before which all has been read. An error other than the end tells nothing."""
    error = message.error()
    return -1 if error and error.code() != KafkaError._PARTITION_EOF else message.offset() or 0


def _size(record: Record) -> int:
    headers = sum(len(name) + len(value or b"") for name, value in record.headers)
    return len(record.key or b"") + len(record.value or b"") + headers
