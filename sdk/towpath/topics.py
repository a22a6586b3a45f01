"""Makes the topics that Towpath owns: the control topic, and a consumer's own topics."""

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from towpath.definition import Definition
from towpath.kafka.acls import Acl, needing
from towpath.names import CONTROL_TOPIC

MAX_RECORD_BYTES = 16 * 1024 * 1024
"""The size limit of our own topics, well above Kafka's usual 1 MB: a copy carries our headers."""

_MAX_PARTITIONS = 12
_RETENTION_MS = 30 * 86_400_000
_TIMEOUT = 15


def create_control_topic(admin: AdminClient) -> None:
    config = {"cleanup.policy": "compact", "segment.ms": "3600000"}
    _create(admin, [NewTopic(CONTROL_TOPIC, num_partitions=1, config=config)])


def create_own_topics(admin: AdminClient, definition: Definition) -> list[str]:
    """Makes a consumer's missing retry, replay and dead-letter topics, and names them.

    They are as wide as its first topic, within a limit. Raises `KafkaException`.
    """
    existing = admin.list_topics(timeout=_TIMEOUT).topics
    first = existing.get(definition.topics[0])
    partitions = min(len(first.partitions) if first else 1, _MAX_PARTITIONS)
    config = {
        "cleanup.policy": "delete",
        "retention.ms": str(_RETENTION_MS),
        "max.message.bytes": str(MAX_RECORD_BYTES),
    }
    missing = [topic for topic in definition.own_topics if topic not in existing]
    if missing:
        _create(admin, [NewTopic(t, num_partitions=partitions, config=config) for t in missing])
    return missing


def leading_partition(definition: Definition, partition: int, width: int) -> tuple[str, int]:
    """The partition whose owner also reads this partition of a retry or replay topic. `width` is
    that of the definition's first topic.

    The group does not subscribe to those topics. Assignors balance by counting partitions, so an
    instance could be given only idle ones while another did all the work.
    """
    return definition.topics[0], partition % width


def _create(admin: AdminClient, topics: list[NewTopic]) -> None:
    for name, future in admin.create_topics(topics, request_timeout=_TIMEOUT).items():
        try:
            with needing(Acl("Create", "topic", name)):
                future.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
