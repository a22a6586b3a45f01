"""Fetches records by their coordinates, many at once."""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from confluent_kafka import KafkaError, Message, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation, TopicDescription  # type: ignore[attr-defined]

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


class Lack(Enum):
    GONE = auto()
    """Kafka is sure to have no such record."""
    DENIED = auto()
    """The cluster's ACLs do not let Towpath read the topic."""


Answers = dict[Place, Found | Lack]
"""What Kafka did not answer is left out."""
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
        queues, answers = self._plan(places, topics)
        records = self._read(queues, time.monotonic() + seconds)
        # A topic that was made again meanwhile must not answer under its old id.
        after = self._describe({place.topic for place in records})
        for place, record in records.items():
            before, now = topics[place.topic], after[place.topic]
            if isinstance(before, _Topic) and isinstance(now, _Topic) and before.id == now.id:
                answers[place] = Lack.GONE if record is None else Found(record, now.id)
        return answers

    def _describe(self, names: set[str]) -> dict[str, _Topic | Lack]:
        if not names:
            return {}
        asked = kafka.admin(self._cluster).describe_topics(
            TopicCollection(list(names)),
            request_timeout=kafka.TIMEOUT,
            include_authorized_operations=True,
        )
        topics: dict[str, _Topic | Lack] = {}
        for name, future in asked.items():
            code = error.args[0].code() if (error := future.exception()) else None
            if code == KafkaError.UNKNOWN_TOPIC_OR_PART:
                topics[name] = Lack.GONE
            elif code == KafkaError.TOPIC_AUTHORIZATION_FAILED or not _may_read(future.result()):
                topics[name] = Lack.DENIED
            else:
                found = future.result()
                partitions = sorted(found.partitions, key=lambda partition: partition.id)
                is_led = [bool(each.leader and each.leader.id >= 0) for each in partitions]
                topics[name] = _Topic(str(found.topic_id), is_led)
        return topics

    def _plan(
        self, places: Iterable[Place], topics: dict[str, _Topic | Lack]
    ) -> tuple[_Queues, Answers]:
        """The offsets to read on each partition, in order, and the places that cannot be read."""
        lacking: Answers = {}
        possible = []
        for place in sorted(set(places)):
            topic = topics[place.topic]
            if isinstance(topic, Lack):
                lacking[place] = topic
            elif not 0 <= place.partition < len(topic.is_led):
                lacking[place] = Lack.GONE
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
                lacking[place] = Lack.GONE
        return dict(queues), lacking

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


def _may_read(topic: TopicDescription) -> bool:
    """A broker that does not say is tried."""
    return not topic.authorized_operations or AclOperation.READ in topic.authorized_operations


def _reached(message: Message) -> int:
    """The offset before which all has been read. An error other than the end tells nothing."""
    error = message.error()
    return -1 if error and error.code() != KafkaError._PARTITION_EOF else message.offset() or 0


def _size(record: Record) -> int:
    headers = sum(len(name) + len(value or b"") for name, value in record.headers)
    return len(record.key or b"") + len(record.value or b"") + headers
