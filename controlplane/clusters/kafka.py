"""Makes every Kafka client. One that can write is refused for a read-only cluster.

Shared clients are cached by process id, since a client inherited through `fork()` is dead.
"""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient

from controlplane.clusters.clients import client_settings
from controlplane.clusters.models import Cluster
from controlplane.errors import Conflict
from towpath.kafka.connection import Connection
from towpath.kafka.faults import Fault, Faults
from towpath.topics import MAX_RECORD_BYTES

TIMEOUT = 10

_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "allow.auto.create.topics": False,
    "message.max.bytes": MAX_RECORD_BYTES,
    "message.timeout.ms": TIMEOUT * 1000,
    "compression.type": "lz4",
}


Key = TypeVar("Key")


class Topic(NamedTuple):
    id: str
    """Differs after the topic was deleted and made again."""
    partitions: int


class _Shared(NamedTuple):
    connection: Connection
    client: Any
    faults: Faults


_shared: dict[tuple[int, str, type], _Shared] = {}


def admin(cluster: Cluster) -> AdminClient:
    """For reading only: use `topic_maker` to write."""
    client: AdminClient = _share(cluster, AdminClient, {}).client
    return client


def fault(cluster: Cluster) -> Fault | None:
    """Why the admin client has failed to connect since this was last asked."""
    shared = _share(cluster, AdminClient, {})
    shared.client.poll(0)
    likeliest = shared.faults.likeliest()
    shared.faults.forget()
    return likeliest


def writer_connection(cluster: Cluster) -> Connection:
    """For a client that writes, and that another process makes."""
    _require_writes(cluster)
    return cluster.connection


def topic_maker(cluster: Cluster) -> AdminClient:
    _require_writes(cluster)
    return admin(cluster)


def producer(cluster: Cluster) -> Producer:
    _require_writes(cluster)
    client: Producer = _share(cluster, Producer, _PRODUCER).client
    return client


def transactional_producer(
    cluster: Cluster, transactional_id: str, tuning: Mapping[str, Any]
) -> Producer:
    _require_writes(cluster)
    settings = client_settings(cluster.connection)
    return Producer({**settings, **_PRODUCER, **tuning, "transactional.id": transactional_id})


def reader(
    cluster: Cluster, group_id: str = "towpath.watcher", tuning: Mapping[str, Any] | None = None
) -> Consumer:
    """For `assign()`: it joins no group and commits nothing. The caller closes it."""
    return Consumer(
        {
            **client_settings(cluster.connection),
            "group.id": group_id,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            **(tuning or {}),
        }
    )


def describe_topics(cluster: Cluster, names: Collection[str]) -> dict[str, Topic]:
    """Those of the topics that exist and that we may see. Raises if the cluster is silent."""
    if not names:
        return {}
    asked = admin(cluster).describe_topics(TopicCollection(list(names)), request_timeout=TIMEOUT)
    topics = {}
    for name, future in asked.items():
        try:
            found = future.result()
        except KafkaException as error:
            if error.args[0].code() not in _ABSENT:
                raise
        else:
            topics[name] = Topic(str(found.topic_id), len(found.partitions))
    return topics


def leaders(cluster: Cluster) -> dict[str, list[bool]]:
    """For every topic, whether each partition has a leader. Raises if the cluster is silent.

    Any live broker answers this, where `describe_topics` waits for one that may have just died.
    """
    listed = admin(cluster).list_topics(timeout=TIMEOUT)
    return {
        name: [topic.partitions[n].leader in listed.brokers for n in sorted(topic.partitions)]
        for name, topic in listed.topics.items()
    }


def answered(futures: Mapping[Key, Future[Any]]) -> dict[Key, Any]:
    """Waits for an admin call's results, and leaves out those that failed."""
    return {key: future.result() for key, future in futures.items() if not future.exception()}


def explain(error: KafkaException) -> str:
    return str(error.args[0].str())


def _require_writes(cluster: Cluster) -> None:
    if refusal := cluster.write_refusal:
        raise Conflict(refusal)


def _share(cluster: Cluster, kind: type, tuning: Mapping[str, Any]) -> _Shared:
    """A changed connection replaces the client, so that none goes on with old credentials."""
    key, connection = (os.getpid(), cluster.name, kind), cluster.connection
    shared = _shared.get(key)
    if shared is None or shared.connection != connection:
        faults = Faults()
        client = kind({**client_settings(connection), **tuning, "error_cb": faults})
        shared = _shared[key] = _Shared(connection, client, faults)
    return shared
