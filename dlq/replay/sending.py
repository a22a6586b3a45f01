"""Writes a replay to Kafka, so that a `read_committed` reader gets each record once.

The cursor is a group offset that commits in the same transaction as the records. A worker first
fences every earlier producer, then checks that it still holds the lease, and only then reads the
cursor: whoever else wakes up can commit nothing.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]

from controlplane.clusters import kafka
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from dlq.models import Replay
from dlq.replay import observed
from dlq.replay.outgoing import Outgoing
from dlq.replay.transitions import locked
from towpath.kafka.acls import Acl, needing

_CANCELLED = "cancelled"
_BY_KEY = -1
_REFUSALS = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
)
_USUAL_BYTES = 1_000_000
_PREFIX = "towpath.replay."
_TUNING = {
    # A dead worker's open transaction holds up every `read_committed` reader of the target.
    "transaction.timeout.ms": 20_000,
    "retry.backoff.ms": 10,
    "linger.ms": 20,
}


class Refused(Exception):
    """The target will never take the one record that was sent."""


class Cursor(NamedTuple):
    sent: int
    is_cancelled: bool
    """Kafka remembers a cancellation that a restored database has forgotten."""


class Sender:
    def __init__(self, replay: Replay, lease: Lease, group: Consumer) -> None:
        self._replay, self._lease, self._group = replay, lease, group
        cluster, target = replay.consumer.cluster, replay.target
        if cluster.write_refusal:
            raise Conflict(cluster.write_refusal)
        if not (topic := kafka.describe_topics(cluster, [target]).get(target)):
            raise Conflict(f"The topic {target} does not exist, or the ACL Write on it is missing.")
        self._width = topic.partitions
        self._is_managed = replay.consumer.definition.is_managed
        self._sure_bytes, self._needs_keys = _limits(replay)
        tuning = {**_TUNING, "batch.size": self._sure_bytes}
        self._producer = kafka.transactional_producer(cluster, _name(replay), tuning)
        self._producer.list_topics(target, kafka.TIMEOUT)

    def take_over(self) -> Cursor:
        self._producer.init_transactions(kafka.TIMEOUT)
        self._lease.renew()
        [found] = self._group.committed([TopicPartition(self._replay.target, 0)], kafka.TIMEOUT)
        if found.error:
            raise KafkaException(found.error)
        # Kafka forgets an idle group's offsets after a week. The checkpoint is never ahead of them.
        return Cursor(max(found.offset, self._replay.sent), found.metadata == _CANCELLED)

    def is_doubtful(self, record: Outgoing) -> bool:
        """Whether the target may refuse it. Sent alone, it then takes no other down with it."""
        return record.size > self._sure_bytes or (self._needs_keys and record.key is None)

    def send(self, records: list[Outgoing], cursor: int) -> None:
        """Commits the records together with the cursor, or raises."""
        with self._transaction(cursor):
            if self._is_managed and len(records) != 1:
                for record in records:
                    self._produce(record)
            elif places := self._deliver(records):
                with locked(self._replay, self._lease):
                    observed.keep_places(self._replay, places)

    def mark_cancelled(self, cursor: int) -> None:
        with self._transaction(cursor, _CANCELLED):
            pass

    @contextmanager
    def _transaction(self, cursor: int, note: str = "") -> Iterator[None]:
        producer, group = self._producer, self._group.consumer_group_metadata()
        producer.begin_transaction()
        try:
            yield
            offsets = [TopicPartition(self._replay.target, 0, cursor, note)]
            producer.send_offsets_to_transaction(offsets, group, kafka.TIMEOUT)
            producer.commit_transaction(kafka.TIMEOUT)
        except Exception:
            with suppress(KafkaException):
                producer.abort_transaction(2)
            raise

    def _deliver(self, records: list[Outgoing]) -> list[observed.Place]:
        """Waits for the broker's answers. Only an observed consumer's places are returned."""
        places: list[observed.Place] = []
        errors: list[KafkaError] = []

        def note(number: int, error: KafkaError | None, message: Message) -> None:
            if error:
                errors.append(error)
            else:
                places.append((number, message.partition() or 0, message.offset() or 0))

        try:
            for record in records:
                self._produce(record, on_delivery=partial(note, record.number))
        except KafkaException as error:
            errors.append(error.args[0])
        self._producer.flush(kafka.TIMEOUT)
        if len(records) == 1 and errors and errors[0].code() in _REFUSALS:
            raise Refused
        if len(places) < len(records):
            raise KafkaException(errors[0] if errors else KafkaError(KafkaError._MSG_TIMED_OUT))
        return [] if self._is_managed else places

    def _produce(self, record: Outgoing, on_delivery: partial[None] | None = None) -> None:
        self._producer.produce(
            self._replay.target,
            record.value,
            record.key,
            self._partition(record.origin_partition),
            on_delivery=on_delivery,
            headers=record.headers,  # type: ignore[arg-type]
        )

    def _partition(self, origin: int | None) -> int:
        """A managed consumer's replay partition follows its source partition, so that one
        instance handles a key's live and replayed records."""
        if origin is None or origin < 0:
            return _BY_KEY
        if self._is_managed:
            return origin % self._width
        return origin if self._replay.to_origin and origin < self._width else _BY_KEY


@contextmanager
def sender_for(replay: Replay, lease: Lease) -> Iterator[Sender]:
    """Raises `Conflict` if the cluster is read-only or the target is gone."""
    with closing(kafka.reader(replay.consumer.cluster, _name(replay))) as group:
        with needing(Acl("DescribeConfigs", "topic", replay.target)):
            sender = Sender(replay, lease, group)
        with needing(
            Acl("Write", "transactional id", f"{_PREFIX}*"),
            Acl("Read", "group", f"{_PREFIX}*"),
            # The cursor is an offset of the target, which takes Read to commit.
            *(Acl(operation, "topic", replay.target) for operation in ("Write", "Read")),
        ):
            yield sender


def _name(replay: Replay) -> str:
    return f"{_PREFIX}{replay.key}"


def _limits(replay: Replay) -> tuple[int, bool]:
    """How many bytes the target is sure to take in one batch, and whether it is compacted."""
    topic = ConfigResource(ResourceType.TOPIC, replay.target)
    asked = kafka.admin(replay.consumer.cluster).describe_configs(
        [topic], request_timeout=kafka.TIMEOUT
    )
    config = asked[topic].result()
    most = int(config["max.message.bytes"].value)
    return max(1, min(most * 9 // 10 - 100, _USUAL_BYTES)), "compact" in config[
        "cleanup.policy"
    ].value
