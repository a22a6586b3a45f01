"""Follows the control topic, with a Kafka client of its own, outside the group."""

import difflib
import threading
import time
from typing import Any

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from towpath.errors import SetupError
from towpath.kafka.acls import Acl, lacking
from towpath.names import CONTROL_TOPIC
from towpath.runtime import clients
from towpath.runtime.problems import Problems
from towpath.runtime.topic_watch import Topic, TopicWatch
from towpath.wire.control import ControlRecord

_SILENCE_SECONDS = 30


class ControlFollower:
    def __init__(
        self, name: str, connection: clients.Settings, watch: TopicWatch, problems: Problems
    ) -> None:
        self._key = name.encode()
        self._name, self._watch, self._problems = name, watch, problems
        self._latest: ControlRecord | None = None
        self._others: set[bytes] = set()
        self._topic: Topic | None = None
        settings = {
            "group.id": CONTROL_TOPIC,  # The client insists on one. It is never joined.
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
        }
        self._consumer = clients.open_client(Consumer, connection | settings)

    def latest(self) -> ControlRecord:
        assert self._latest, "`catch_up` comes first"
        return self._latest

    def catch_up(self) -> None:
        """Reads to the end, so that an instance never starts under a pause that it has not seen."""
        topic = self._watch.describe([CONTROL_TOPIC])[CONTROL_TOPIC]
        if topic is None:
            raise SetupError(
                f"This cluster has no topic {CONTROL_TOPIC}, or the ACL Read on it is missing. "
                f"Approve {self._name} in Towpath, on a cluster where writes are allowed, "
                "or run it alone with `--definition FILE`."
            )
        self._assign(topic)
        unread = set(range(topic.partitions))
        heard = time.monotonic()
        while unread:
            for message in self._consumer.consume(1000, 0.02):
                error = message.error()
                if error is None:
                    heard = time.monotonic()
                    self._read(message)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition() or 0)
                elif denial := lacking(error, Acl("Read", "topic", CONTROL_TOPIC)):
                    raise SetupError(denial)
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise SetupError(f"{CONTROL_TOPIC} cannot be read to its end. Check its brokers.")
        if self._latest is None:
            raise SetupError(self._why_missing())
        if self._latest.is_retired:
            raise SetupError(f"{self._name} was retired in Towpath. Its page says why.")

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            message = self._consumer.poll(0.1)
            if message is not None and message.error() is None:
                self._read(message)
            topic = self._watch.topics[CONTROL_TOPIC]
            if topic and topic != self._topic:  # Made again, so the old offsets mean nothing.
                self._assign(topic)

    def close(self) -> None:
        self._consumer.close()

    def _assign(self, topic: Topic) -> None:
        self._topic = topic
        self._consumer.assign(
            [TopicPartition(CONTROL_TOPIC, p, OFFSET_BEGINNING) for p in range(topic.partitions)]
        )

    def _read(self, message: "Message[Any, Any]") -> None:
        if message.key() != self._key:
            self._others.add(message.key() or b"")
            return
        try:
            record = ControlRecord.decode(message.value() or b"")
            if record.format != 1:
                raise msgspec.ValidationError(f"its format is {record.format}")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            summary = f"The control record cannot be read ({error}). Upgrade towpath."
            self._problems.raise_("revision", summary, about=CONTROL_TOPIC)
            return
        self._problems.clear("revision", about=CONTROL_TOPIC)
        if self._latest is None or record.version > self._latest.version:
            self._latest = record

    def _why_missing(self) -> str:
        if unreadable := self._problems.now():
            return unreadable[0].summary
        names = [key.decode(errors="replace") for key in self._others]
        near = difflib.get_close_matches(self._name, names, n=1)
        return (
            f"No consumer named {self._name} is approved on this cluster. "
            + (f"Did you mean {near[0]}? " if near else "")
            + "Check the name in `Consumer(...)`, and that its revision is approved in Towpath."
        )
