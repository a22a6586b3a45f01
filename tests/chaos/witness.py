"""What the broker recorded: every record of the round's topics, and every commit of its group.

Commits are read from the broker's own log of them, so none can slip between two samples.
"""

import struct
import threading
from bisect import bisect_left
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from tests.chaos.workload import NUMBER_HEADER
from tests.support import until

_COMMIT_LOG = "__consumer_offsets"


class Commit(NamedTuple):
    topic: str
    partition: int
    offset: int
    at: int
    """Milliseconds since 1970, by the broker."""


class Copy(NamedTuple):
    """A record on a retry, replay or dead-letter topic."""

    topic: str
    number: int
    key: bytes
    value: bytes
    at: int
    headers: tuple = ()


class Witness:
    def __init__(self, kafka, group, topics):
        """The first of the topics is the source."""
        self._group, self._source = group, topics[0]
        self._connection = {"bootstrap.servers": kafka.bootstrap, "log_level": 0}
        known = kafka.admin.list_topics(timeout=30).topics
        self._read_to = {(t, p): 0 for t in (*topics, _COMMIT_LOG) for p in known[t].partitions}
        self.logs = {address: [] for address in self._read_to if address[0] != _COMMIT_LOG}
        """For each partition, the number of the event at each offset."""
        self.copies, self.commits = [], []
        self.committed = dict.fromkeys(self.logs, 0)
        self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def behind(self, number):
        """The source partitions that have not committed any event from that one on."""
        return [
            partition
            for (topic, partition), offset in self.committed.items()
            if topic == self._source
            and bisect_left(self.logs[topic, partition], number)
            >= min(offset, len(self.logs[topic, partition]))
        ]

    def catch_up(self):
        """Reads all that is on the broker now."""
        latest = {TopicPartition(*address): OffsetSpec.latest() for address in self._read_to}
        # A new client: one that knew the broker before a restart is refused for its old epoch.
        admin = AdminClient(self._connection)
        answers = admin.list_offsets(latest, request_timeout=30)
        ends = {(tp.topic, tp.partition): end.result().offset for tp, end in answers.items()}
        until(lambda: all(self._read_to[a] >= end for a, end in ends.items()), what="the witness")

    def close(self):
        self._closed = True
        self._thread.join()

    def _run(self):
        consumer = Consumer(
            {
                **self._connection,
                "group.id": "witness",
                "enable.auto.commit": False,
                "auto.offset.reset": "error",
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
                "reconnect.backoff.max.ms": 500,
            }
        )
        consumer.assign([TopicPartition(*address, OFFSET_BEGINNING) for address in self._read_to])
        while not self._closed:
            for message in consumer.consume(5000, 0.05):
                if not message.error():
                    self._read(message)
        consumer.close()

    def _read(self, message):
        address = topic, _ = message.topic(), message.partition()
        if topic != _COMMIT_LOG:
            assert message.offset() == len(self.logs[address]), f"{address} has a hole"
            number = int(dict(message.headers())[NUMBER_HEADER])
            self.logs[address].append(number)
            if topic != self._source:
                at, headers = message.timestamp()[1], tuple(message.headers())
                self.copies.append(Copy(topic, number, message.key(), message.value(), at, headers))
        elif commit := _commit_of(self._group, message.key(), message.value()):
            self.commits.append(commit)
            self.committed[commit.topic, commit.partition] = commit.offset
        self._read_to[address] = message.offset() + 1


def _commit_of(group, key, value):
    """Reads Kafka's `OffsetCommitKey`, version 1, and `OffsetCommitValue`, version 4."""
    prefix = struct.pack(">hh", 1, len(group)) + group.encode()
    if not key.startswith(prefix):
        return None
    topic, partition = key[len(prefix) + 2 : -4].decode(), int.from_bytes(key[-4:])
    head = struct.Struct(">hqiB")
    version, offset, _epoch, metadata_length_plus_one = head.unpack_from(value)
    assert version == 4, f"The broker writes commits in version {version}"
    assert metadata_length_plus_one < 128, "The length takes more than one byte"
    (at,) = struct.unpack_from(">q", value, head.size + metadata_length_plus_one - 1)
    return Commit(topic, partition, offset, at)
