"""The records that contenders read."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import fastavro
from confluent_kafka import Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.bench import Bench
from benchmarks.row import expect
from controlplane.stack.processes import Process
from tests.support.wait import unique

AVRO_SCHEMA = {
    "type": "record",
    "name": "Event",
    "fields": [
        *({"name": name, "type": "string"} for name in ("eventId", "eventType", "accountId")),
        *({"name": name, "type": "long"} for name in ("sequence", "amount")),
        {"name": "note", "type": "string"},
    ],
}
AMOUNTS = 100
"""Amounts run from 0 up to this, over and over."""

_JSON = (
    b'{"eventId":"%032x","eventType":"account.credited","accountId":"%b",'
    b'"sequence":%d,"amount":%d,"note":"%b"}'
)
_JSON_BYTES_BESIDE_NOTE = 140
# Odd, so that its multiples never repeat: ids land all over an index, as UUIDs do.
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835
_TIMEOUT = 600


@dataclass(frozen=True)
class Load:
    records: int
    partitions: int = 8
    keys: int = 10_000
    record_bytes: int = 310
    avro_prefix: bytes | None = None

    @property
    def total_amount(self) -> int:
        return sum(number % AMOUNTS for number in range(self.records))

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        note = b"n" * (self.record_bytes - _JSON_BYTES_BESIDE_NOTE)
        encode = _avro_from_json(self.avro_prefix) if self.avro_prefix else bytes
        for number in range(self.records):
            turn, account = divmod(number, self.keys)
            key = b"account-%05d" % account
            yield key, encode(event(number, key, turn + 1, number % AMOUNTS, note))


def event(number: int, account: bytes, sequence: int, amount: int, note: bytes = b"") -> bytes:
    return _JSON % (number * _SCATTER % 2**128, account, sequence, amount, note)


def _avro_from_json(prefix: bytes) -> Callable[[bytes], bytes]:
    schema = fastavro.parse_schema(AVRO_SCHEMA)

    def encode(value: bytes) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema, json.loads(value))
        return prefix + body.getvalue()

    return encode


class Topic:
    """A load on a topic of its own. If it is `held`, readers see none of it until `release`."""

    def __init__(self, bench: Bench, load: Load, *, held: bool = False) -> None:
        self._kafka, self.load = bench.kafka, load
        self.name = bench.kafka.create_topic(unique("events"), load.partitions)
        settings = {
            "bootstrap.servers": bench.kafka.bootstrap,
            "enable.idempotence": True,
            "log_level": 0,
            "linger.ms": 20,
            "queue.buffering.max.kbytes": 2**16,
        }
        if held:
            settings |= {"transactional.id": self.name, "transaction.timeout.ms": _TIMEOUT * 1000}
        self._producer = Producer(settings)
        if held:
            self._producer.init_transactions()
            self._producer.begin_transaction()
        self._fill()
        self.ends = self._read_ends()
        expect(f"Records on {self.name}", sum(self.ends.values()), load.records)

    def _fill(self) -> None:
        for key, value in self.load:
            while True:
                try:
                    self._producer.produce(self.name, value, key)
                    break
                except BufferError:
                    self._producer.poll(0.1)
        self._producer.flush(_TIMEOUT)

    def _read_ends(self) -> dict[int, int]:
        latest = {partition: OffsetSpec.latest() for partition in self._partitions()}
        answers = self._kafka.admin.list_offsets(
            latest, isolation_level=IsolationLevel.READ_UNCOMMITTED
        )
        return {key.partition: answer.result().offset for key, answer in answers.items()}

    def _partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.load.partitions)]

    def release(self) -> None:
        self._producer.commit_transaction()

    def await_members(self, group: str, count: int, process: Process) -> None:
        def share_the_partitions() -> bool:
            answer = self._kafka.admin.describe_consumer_groups([group])[group]
            members = [] if answer.exception() else answer.result().members
            shares = [
                sum(held.topic == self.name for held in member.assignment.topic_partitions)
                for member in members
            ]
            return len(shares) == count and all(shares) and sum(shares) == self.load.partitions

        process.wait_until(share_the_partitions)

    def await_commits(self, group: str, process: Process) -> None:
        settings = {"bootstrap.servers": self._kafka.bootstrap, "group.id": group}

        def are_at_the_ends() -> bool:
            commits = consumer.committed(self._partitions(), timeout=60)
            return all(max(0, commit.offset) >= self.ends[commit.partition] for commit in commits)

        with closing(Consumer(settings)) as consumer:
            process.wait_until(are_at_the_ends, _TIMEOUT)


@contextmanager
def filled_topic(bench: Bench, load: Load, held: bool = False) -> Iterator[Topic]:
    topic = Topic(bench, load, held=held)
    yield topic
    bench.kafka.admin.delete_topics([topic.name])[topic.name].result()
