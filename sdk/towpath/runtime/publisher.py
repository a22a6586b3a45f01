"""Sends what handlers publish, and says when the broker has it."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from towpath.errors import Reject, Unavailable
from towpath.kafka.acls import Acl, lacking
from towpath.runtime import clients
from towpath.runtime.outbox import Outgoing

Refusal = tuple[int, Exception]
"""The index of an output that was not written, and why."""

# The broker judges the size of a whole batch. In batches this small, only a record that is itself
# too large is refused.
OUTPUT_PRODUCER = clients.PRODUCER | {"batch.size": 16_384, "linger.ms": 0}

_OWN_FAULT = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
}


class Delivery:
    """Some outputs on their way. `future` ends with the first that was refused, or with None."""

    def __init__(self, producer: Producer, outputs: Sequence[Outgoing]) -> None:
        self.future: Future[Refusal | None] = Future()
        self._outputs, self._lock = outputs, threading.Lock()
        self._unanswered = len(outputs)
        self._refusals: list[Refusal] = []
        if not outputs:
            self.future.set_result(None)
        for index, (topic, key, value, headers) in enumerate(outputs):
            answer = partial(self._answer, index)
            try:
                producer.produce(topic, value, key, headers=headers, on_delivery=answer)  # type: ignore[arg-type]
            except BufferError:
                answer(KafkaError(KafkaError._QUEUE_FULL))
            except KafkaException as error:
                answer(error.args[0])

    def _answer(self, index: int, error: KafkaError | None, _: Any = None) -> None:
        with self._lock:
            if error:
                kind = Reject if error.code() in _OWN_FAULT else Unavailable
                why = f"Output cannot be written to {self._outputs[index].topic}: {error.name()}."
                if denial := lacking(error, Acl("Write", "topic", self._outputs[index].topic)):
                    why = f"{why} {denial}"
                self._refusals.append((index, kind(why)))
            self._unanswered -= 1
            if not self._unanswered:
                self.future.set_result(min(self._refusals, default=None, key=lambda r: r[0]))


class Publisher:
    """It connects at the first output, since most consumers have none."""

    def __init__(
        self, connection: clients.Settings, spawn: Callable[[str, Callable[[], None]], object]
    ) -> None:
        self._settings, self._spawn = connection | OUTPUT_PRODUCER, spawn
        self._lock = threading.Lock()
        self._producer: Producer | None = None

    def send(self, outputs: Sequence[Outgoing]) -> Future[Refusal | None]:
        with self._lock:  # Also keeps one job's outputs together, in order.
            if self._producer is None:
                self._producer = clients.open_client(Producer, self._settings)
                self._spawn("publisher", partial(self._serve, self._producer))
            return Delivery(self._producer, outputs).future

    def close(self) -> None:
        with self._lock:
            self._producer = None

    def _serve(self, producer: Producer) -> None:
        try:
            while self._producer is producer:
                producer.poll(0.1)
        except KafkaException:  # Fatal to this producer. The next output gets a new one.
            self.close()
        producer.purge()
        while len(producer):
            with suppress(KafkaException):
                producer.poll(0.1)
