"""Looks at the topics from outside the group: whether they exist, which they are, where they end.

The consumer cannot say. It keeps its old offsets when a topic is deleted and made again, and it
learns nothing of a partition that is paused.
"""

import threading
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from towpath.errors import SetupError
from towpath.kafka.faults import Faults
from towpath.runtime import clients
from towpath.runtime.record import Address

_TIMEOUT = 10
_INTERVAL = 2
_ABSENT = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED}


class Topic(NamedTuple):
    id: str
    partitions: int


class TopicWatch:
    def __init__(self, connection: clients.Settings) -> None:
        self._servers = connection["bootstrap.servers"]
        self._faults = Faults()
        self.admin = clients.open_client(AdminClient, connection | {"error_cb": self._faults})
        self.cluster_id = ""
        self._first_seen: dict[str, Topic | None] = {}
        # Each is replaced whole, never changed, so any thread may read it.
        self.topics: dict[str, Topic | None] = {}
        """None for a topic that is missing, or that this client may not see."""
        self.ends: dict[Address, int] = {}
        self.wanted_ends: Collection[Address] = ()
        self.isolation = "read_committed"
        self._describing = threading.Lock()

    def connect(self) -> None:
        try:
            self.cluster_id = (
                self.admin.describe_cluster(request_timeout=_TIMEOUT).result().cluster_id
            )
        except KafkaException as error:
            self.admin.poll(0)
            raise SetupError(
                f"Kafka does not answer at {self._servers}. Check KAFKA_BOOTSTRAP_SERVERS and "
                f"the KAFKA_ security settings. {self._faults.likeliest() or ''}".strip()
            ) from error

    def describe(self, names: Iterable[str]) -> dict[str, Topic | None]:
        """Looks now, and keeps watching these topics. Raises `KafkaException`."""
        with self._describing:
            asked = TopicCollection(list(names))
            futures = self.admin.describe_topics(asked, request_timeout=_TIMEOUT)
            found = {name: _topic(future) for name, future in futures.items()}
            self._first_seen = found | self._first_seen
            self.topics = self.topics | found
        return found

    def await_topic(self, name: str) -> None:
        """A topic that was just made takes a moment to reach every broker."""
        deadline = time.monotonic() + _TIMEOUT
        while not self.describe([name])[name] and time.monotonic() < deadline:
            time.sleep(0.05)

    def is_new(self, address: Address) -> bool:
        """Whether the partition came into being while this process ran."""
        first, now = self._first_seen[address[0]], self.topics[address[0]]
        return not (first and now and first.id == now.id and address[1] < first.partitions)

    def offsets(self, addresses: Collection[Address], *, latest: bool) -> dict[Address, int]:
        """Leaves out the partitions that do not answer."""
        if not addresses:
            return {}
        spec = OffsetSpec.latest() if latest else OffsetSpec.earliest()  # type: ignore[no-untyped-call]
        futures = self.admin.list_offsets(
            {TopicPartition(*address): spec for address in addresses},
            isolation_level=IsolationLevel[self.isolation.upper()],
            request_timeout=_TIMEOUT,
        )
        answered = ((tp, future) for tp, future in futures.items() if not future.exception())
        return {(tp.topic, tp.partition): future.result().offset for tp, future in answered}

    def is_member(self, group: str, client_id: str) -> bool:
        """True also when the coordinator cannot say."""
        future = self.admin.describe_consumer_groups([group], request_timeout=2)[group]
        return bool(future.exception()) or any(
            member.client_id == client_id for member in future.result().members
        )

    def run(self, stopped: threading.Event) -> None:
        while not stopped.wait(_INTERVAL):
            self.admin.poll(0)
            try:
                self.describe(self.topics)
                self.ends = self.offsets(self.wanted_ends, latest=True)
            except KafkaException:
                self.ends = {}  # Unknown is not zero. The member reports the lost connection.


def _topic(future: Any) -> Topic | None:
    try:
        description = future.result()
    except KafkaException as error:
        if error.args[0].code() in _ABSENT:
            return None
        raise
    return Topic(str(description.topic_id), len(description.partitions))
