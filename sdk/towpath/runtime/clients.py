"""The settings of the runtime's Kafka clients, from the definition and the environment."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaException

from towpath.definition import PROFILES, Definition
from towpath.errors import SetupError
from towpath.topics import MAX_RECORD_BYTES

Client = TypeVar("Client")
Settings = dict[str, Any]

_PREFETCH_KILOBYTES = 16 * 1024
_ASSIGNORS = {"cooperative": "cooperative-sticky", "eager": "range,roundrobin"}

PRODUCER: Settings = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's, so that a key lands where other producers put it.
    "allow.auto.create.topics": False,
    "compression.type": "lz4",
    "linger.ms": 2,
    "message.max.bytes": MAX_RECORD_BYTES,
    "message.timeout.ms": 10_000,
    "topic.metadata.propagation.max.ms": 2000,
}


def connection(kafka: Mapping[str, Any], client_id: str) -> Settings:
    return {
        **kafka,
        "client.id": client_id,
        "socket.keepalive.enable": True,
        "reconnect.backoff.max.ms": 2000,
    }


def member_settings(definition: Definition, static_id: str) -> Settings:
    profile = PROFILES[definition.profile]
    settings: Settings = {
        "group.id": definition.group_id,
        "enable.auto.commit": False,  # Even `autoCommit` is ours: the last commit differs.
        "enable.auto.offset.store": False,
        "auto.offset.reset": "error",  # The runtime chooses first offsets, and never resets one.
        "isolation.level": definition.isolation_level,
        "check.crcs": True,
        "max.poll.interval.ms": definition.poll_interval_ms,
        "fetch.min.bytes": definition.fetch_min_bytes or profile["fetchMinBytes"],
        "fetch.wait.max.ms": definition.fetch_max_wait_ms or profile["fetchMaxWaitMs"],
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": _PREFETCH_KILOBYTES,
        "statistics.interval.ms": 2000,
        "topic.metadata.refresh.interval.ms": 30_000,
    }
    if definition.rebalancing == "kip-848":
        settings["group.protocol"] = "consumer"
    else:
        settings["group.protocol"] = "classic"
        settings["partition.assignment.strategy"] = _ASSIGNORS[definition.rebalancing]
        settings["session.timeout.ms"] = definition.session_timeout_ms
        settings["heartbeat.interval.ms"] = definition.heartbeat_ms
    if definition.static_membership:
        settings["group.instance.id"] = static_id
    return settings


def open_client(kind: Callable[..., Client], settings: Settings) -> Client:
    try:
        return kind(settings, logger=logging.getLogger("towpath.kafka"))
    except KafkaException as error:
        raise SetupError(f"Kafka's client refuses its settings: {error.args[0].str()}") from error
