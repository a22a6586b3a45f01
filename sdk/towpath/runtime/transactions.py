"""The transactional commit strategy: output and offsets commit in one Kafka transaction."""

import time
from collections.abc import Callable
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from towpath.errors import Reject
from towpath.kafka.acls import Acl, lacking
from towpath.runtime import clients
from towpath.runtime.engine import Engine
from towpath.runtime.outbox import Outgoing
from towpath.runtime.publisher import OUTPUT_PRODUCER, Delivery
from towpath.runtime.scheduler import Partition
from towpath.runtime.surroundings import Surroundings

_TIMEOUT = 10
_PREFIX = "towpath.instance."
"""Apart from replays' ids, so that an ACL for instances lets none of them fence a replay."""


class Transactions:
    """Output waits in memory until its offset is committed, so an aborted transaction is simply
    sent again. The group's generation fences an instance that has lost its partitions."""

    def __init__(self, consumer: Consumer, engine: Engine, around: Surroundings) -> None:
        self._consumer, self._engine, self._around = consumer, engine, around
        self._settings = {
            **around.connection,
            **OUTPUT_PRODUCER,
            "transactional.id": f"{_PREFIX}{around.connection['client.id']}",
            "transaction.timeout.ms": 2 * _TIMEOUT * 1000,
        }
        self._producer: Producer | None = None
        self.rejoin_because: str | None = None
        """Once it is set, only the broker knows what is committed, and nothing more is sent."""

    def commit(self, offsets: dict[Partition, int], request: list[TopicPartition]) -> None:
        """Raises `KafkaException` unless all of it is committed."""
        if self.rejoin_because:
            raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST))
        with self._engine.lock:
            due = [
                (partition, position, output)
                for partition, offset in offsets.items()
                for position, output in partition.outputs
                if position < offset
            ]
        try:
            producer = self._begin()
            self._write(producer, due)
            group = self._consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(request, group, _TIMEOUT)
            self._finish(producer.commit_transaction)
        except KafkaException as error:
            if denial := lacking(error.args[0], Acl("Write", "transactional id", f"{_PREFIX}*")):
                self._around.problems.raise_("unwritable", denial)
            self._abort()
            raise
        self._around.problems.clear("unwritable")
        with self._engine.lock:
            for partition, offset in offsets.items():
                partition.outputs = [held for held in partition.outputs if held[0] >= offset]

    def _begin(self) -> Producer:
        if self._producer is None:
            self._producer = clients.open_client(Producer, self._settings)
            self._producer.init_transactions(_TIMEOUT)
        self._producer.begin_transaction()
        return self._producer

    def _write(self, producer: Producer, due: list[tuple[Partition, int, Outgoing]]) -> None:
        delivery = Delivery(producer, [output for *_, output in due])
        producer.flush()
        if refusal := delivery.future.result():
            (partition, position, _), error = due[refusal[0]], refusal[1]
            if isinstance(error, Reject):
                self._around.facilities.refused[*partition.source.address, position] = error
                self.rejoin_because = "a record's output was refused"
            else:
                self._around.problems.raise_("unwritable", str(error))
            raise KafkaException(KafkaError(KafkaError._PARTIAL))

    def _finish(self, commit: Callable[[float], None]) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while True:
            try:
                return commit(_TIMEOUT)
            except KafkaException as error:
                if error.args[0].txn_requires_abort():
                    raise
                if not error.args[0].retriable() or time.monotonic() > deadline:
                    self.rejoin_because = "a transaction's outcome is unknown"
                    raise

    def _abort(self) -> None:
        """The next one gets a new producer: this one's sequence numbers may be broken."""
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.abort_transaction(_TIMEOUT)
        self._producer = None
