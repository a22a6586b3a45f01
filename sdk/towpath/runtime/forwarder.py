"""Writes failed records to their retry or dead-letter topic, and never gives up on one."""

import queue
import time
from collections import Counter, deque
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from confluent_kafka import KafkaError, KafkaException, Producer

from towpath.runtime import clients
from towpath.runtime.copies import Parcel
from towpath.runtime.outbox import Outgoing
from towpath.runtime.problems import Problems
from towpath.runtime.scheduler import Partition

if TYPE_CHECKING:
    from towpath.runtime.engine import Engine

_TOO_LARGE = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE}
_RETRY_SECONDS = 1


@dataclass(eq=False)
class _Delivery:
    parcel: Parcel
    copies: list[Outgoing]
    alone: bool = False
    """The broker judges the size of a whole batch, so a record is blamed only if sent alone."""
    refused: bool = False


class Forwarder:
    """All but `send` and `close` runs on its own thread."""

    def __init__(self, connection: clients.Settings, problems: Problems) -> None:
        self._settings = connection | clients.PRODUCER
        self._problems = problems
        self._producer: Producer | None = None
        self._new: queue.SimpleQueue[Parcel | None] = queue.SimpleQueue()
        self._again: deque[tuple[float, _Delivery]] = deque()
        self._refused: Counter[Partition] = Counter()
        self._closed = False

    def send(self, parcel: Parcel) -> None:
        self._new.put(parcel)

    def close(self) -> None:
        """What is not acknowledged by now was not committed either, and will come again."""
        self._closed = True
        self._new.put(None)

    def run(self, engine: "Engine") -> None:
        self._engine = engine
        while not self._closed:
            waiting = self._producer is not None and len(self._producer) > 0
            try:
                parcel = self._new.get(block=not waiting, timeout=0.05 if self._again else None)
            except queue.Empty:
                parcel = None
            if parcel:
                self._produce(_Delivery(parcel, parcel.copies()))
            for _ in range(len(self._again)):
                if self._again[0][0] <= time.monotonic():
                    self._produce(self._again.popleft()[1])
            if self._producer is not None:
                self._producer.poll(0 if parcel else 0.005)
        self._discard_producer()

    def _produce(self, delivery: _Delivery) -> None:
        if not self._engine.scheduler.owns(delivery.parcel.partition):
            self._refused.pop(delivery.parcel.partition, None)
            return
        if self._producer is None:
            self._producer = clients.open_client(Producer, self._settings)
        producer, alone = self._producer, delivery.alone
        topic, key, value, headers = delivery.copies[0]
        if alone:
            producer.flush()
        try:
            on_delivery = partial(self._delivered, delivery)
            producer.produce(topic, value, key, headers=headers, on_delivery=on_delivery)  # type: ignore[arg-type]
        except BufferError:
            self._again.append((time.monotonic() + _RETRY_SECONDS, delivery))
        except KafkaException as error:
            self._delivered(delivery, error.args[0])
            if error.args[0].fatal() or error.args[0].code() == KafkaError._FATAL:
                self._discard_producer()
        if alone:
            producer.flush()

    def _delivered(self, delivery: _Delivery, error: KafkaError | None, _: Any = None) -> None:
        if error is None:
            delivery.parcel.topic = delivery.copies[0].topic
            self._mark(delivery, refused=False)
            self._engine.forwarded(delivery.parcel)
        elif error.code() in _TOO_LARGE and (not delivery.alone or len(delivery.copies) > 1):
            if delivery.alone:
                del delivery.copies[0]
            delivery.alone = True
            self._again.appendleft((0, delivery))
        elif self._engine.scheduler.owns(delivery.parcel.partition):
            self._mark(delivery, refused=True)
            record = delivery.parcel.record
            summary = (
                f"{delivery.copies[0].topic} cannot be written ({error.name()}), so "
                f"{record.source} holds. Check that it exists, and the ACL Write on it."
            )
            self._problems.raise_at("unwritable", summary, record)
            self._again.append((time.monotonic() + _RETRY_SECONDS, delivery))

    def _mark(self, delivery: _Delivery, *, refused: bool) -> None:
        """A partition holds while any of its records is being refused."""
        if delivery.refused == refused:
            return
        delivery.refused, partition = refused, delivery.parcel.partition
        self._refused[partition] += 1 if refused else -1
        if self._refused[partition] > 0:
            self._engine.hold(partition, "unwritable")
        else:
            del self._refused[partition]
            self._engine.release(partition, "unwritable")
            self._problems.clear("unwritable", partition.source.address)

    def _discard_producer(self) -> None:
        if self._producer is not None:
            self._producer.purge()
            self._producer.flush(0)
            self._producer = None
