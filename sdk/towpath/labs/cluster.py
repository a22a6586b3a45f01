"""What the labs ask of Kafka, from outside the groups that they study."""

import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import NewTopic  # type: ignore[attr-defined]

from towpath.runtime import clients
from towpath.runtime.environment import Environment
from towpath.runtime.topic_watch import TopicWatch

_TIMEOUT = 20
_GONE = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND}


class LabError(Exception):
    """A lab could not be carried out, or could not clean up."""


def connection(environ: Mapping[str, str]) -> clients.Settings:
    kafka = {name: value for name, value in environ.items() if name.startswith("KAFKA_")}
    return clients.connection(Environment.read(kafka).kafka, "towpath-lab")


class Cluster:
    def __init__(self, environ: Mapping[str, str]) -> None:
        """Raises `SetupError` if the KAFKA_ variables name no cluster that answers."""
        self.environ = environ
        self._connection = connection(environ) | {"log_level": 2}  # Failures are raised.
        self._watch = TopicWatch(self._connection)
        self._watch.connect()
        self._admin = self._watch.admin
        self._producer = clients.open_client(Producer, self._connection | clients.PRODUCER)

    def create_topic(self, name: str, partitions: int) -> None:
        topic = NewTopic(name, num_partitions=partitions)
        self._admin.create_topics([topic], request_timeout=_TIMEOUT)[name].result()
        self._watch.await_topic(name)
        self.ends(name, partitions)

    def ends(self, topic: str, partitions: int) -> list[int]:
        """Waits for every leader to answer, which takes a moment in a new topic."""
        places = [(topic, number) for number in range(partitions)]
        deadline = time.monotonic() + _TIMEOUT
        while len(ends := self._watch.offsets(places, latest=True)) < partitions:
            if time.monotonic() > deadline:
                raise LabError(f"The leaders of {topic} do not answer.")
            time.sleep(0.05)
        return [ends[place] for place in places]

    def produce(self, topic: str, records: Iterable[Mapping[str, Any]]) -> None:
        """Returns once the broker has them. Each is the keywords of `Producer.produce`."""
        results: list[KafkaError | None] = []
        sent = 0
        for record in records:
            self._producer.produce(topic, on_delivery=lambda e, _: results.append(e), **record)
            sent += 1
        while len(results) < sent:  # The other trial's thread may be the one to serve a result.
            self._producer.poll(0.01)
        if error := next(filter(None, results), None):
            raise KafkaException(error)

    def onlooker(self, group: str) -> Consumer:
        """A client that reads the group's offsets without joining it."""
        return clients.open_client(Consumer, self._connection | {"group.id": group})

    def remove(self, topics: Collection[str], group: str | None) -> None:
        """Raises `LabError` with the names of whatever is left."""
        refusals = {f"the group {group}": self._remove_group(group)} if group else {}
        deletions = self._admin.delete_topics(list(topics), request_timeout=_TIMEOUT)
        refusals |= {f"the topic {name}": _refusal(future) for name, future in deletions.items()}
        if left := [f"\n- {what}: {error.str()}" for what, error in refusals.items() if error]:
            raise LabError("The lab could not remove these. Delete any that exist:" + "".join(left))

    def _remove_group(self, group: str) -> KafkaError | None:
        """A member that was killed keeps its group in use until its session expires."""
        deadline = time.monotonic() + _TIMEOUT
        while True:
            deletions = self._admin.delete_consumer_groups([group], request_timeout=_TIMEOUT)
            error = _refusal(deletions[group])
            is_in_use = error and error.code() == KafkaError.NON_EMPTY_GROUP
            if not is_in_use or time.monotonic() > deadline:
                return error
            time.sleep(0.2)


def _refusal(deletion: Future[Any]) -> KafkaError | None:
    error = deletion.exception()
    return error.args[0] if error and error.args[0].code() not in _GONE else None
