"""Places outside the database: `log`, `file:PATH` and `kafka:CLUSTER/TOPIC`."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Protocol

from confluent_kafka import (
    OFFSET_BEGINNING,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from django.core.exceptions import ImproperlyConfigured

from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from controlplane.errors import Conflict
from towpath.audit.heads import PublishedHead, Unreadable, heads_in, heads_in_file

LOG = "log"
FAILURES = (OSError, KafkaException, Conflict, Unreadable)

logger = logging.getLogger("towpath.audit")
# Whatever level the other logs have, heads and events must get out.
logger.setLevel(logging.INFO)


class Destination(Protocol):
    def send(self, lines: Sequence[str]) -> None:
        """Returns once they are all durable, in order. Otherwise it raises one of `FAILURES`."""

    def heads(self) -> Iterator[PublishedHead]: ...


def destination(name: str) -> Destination:
    scheme, _, place = name.strip().partition(":")
    cluster, _, topic = place.rpartition("/")
    if name.strip() == LOG:
        return Log()
    if scheme == "file" and Path(place).is_absolute():
        return File(Path(place))
    if scheme == "kafka" and cluster and topic:
        return Topic(cluster, topic)
    raise ImproperlyConfigured(
        f"The audit log cannot go to {name!r}. Give log, file:/PATH or kafka:CLUSTER/TOPIC."
    )


def explain(error: Exception) -> str:
    return (
        f"Kafka said: {kafka.explain(error)}" if isinstance(error, KafkaException) else str(error)
    )


class Log:
    def send(self, lines: Sequence[str]) -> None:
        for line in lines:
            logger.info("%s", line)

    def heads(self) -> Iterator[PublishedHead]:
        """Only whoever keeps the log can read it back."""
        return iter(())


class File(NamedTuple):
    path: Path

    def send(self, lines: Sequence[str]) -> None:
        with open(self.path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o640)) as file:
            # A write that a crash cut short must not swallow the line that follows it.
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.write(b"\n")
            file.writelines(f"{line}\n".encode() for line in lines)
            file.flush()
            os.fsync(file.fileno())

    def heads(self) -> Iterator[PublishedHead]:
        return heads_in_file(self.path)


class Topic(NamedTuple):
    """Only its first partition is used, which keeps the order."""

    cluster_name: str
    topic: str

    def send(self, lines: Sequence[str]) -> None:
        producer = kafka.producer(self._cluster())
        results: list[KafkaError | None] = []
        for line in lines:
            producer.produce(
                self.topic,
                line.encode(),
                partition=0,
                on_delivery=lambda error, _: results.append(error),
            )
        while len(results) < len(lines):
            producer.poll(0.05)
        if error := next(filter(None, results), None):
            raise KafkaException(error)

    def heads(self) -> Iterator[PublishedHead]:
        head = None
        for head in heads_in((m.value() or b"").decode(errors="replace") for m in self._records()):
            yield head
        if head is None:
            raise Unreadable(f"{self.topic} holds no head.")

    def _records(self) -> Iterator[Message]:
        with closing(kafka.reader(self._cluster())) as reader:
            reader.assign([TopicPartition(self.topic, 0, OFFSET_BEGINNING)])
            heard_at = time.monotonic()
            while time.monotonic() < heard_at + kafka.TIMEOUT:
                for message in reader.consume(1000, 0.2):
                    if error := message.error():
                        if error.code() == KafkaError._PARTITION_EOF:
                            return
                        raise KafkaException(error)
                    yield message
                    heard_at = time.monotonic()
        raise Unreadable(f"{self.cluster_name} did not answer.")

    def _cluster(self) -> Cluster:
        if not (cluster := Cluster.objects.filter(name=self.cluster_name).first()):
            raise Conflict(f"There is no cluster {self.cluster_name}.")
        if not kafka.describe_topics(cluster, [self.topic]):
            raise Conflict(f"{cluster} has no topic {self.topic} that Towpath may see.")
        return cluster
