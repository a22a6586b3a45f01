"""Asks Kafka which ACLs a client lacks, without writing a record or making a topic."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from towpath.kafka.acls import Acl, lacking

_TIMEOUT = 5
_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)


class Need(msgspec.Struct, frozen=True):
    acl: Acl
    purpose: str
    consumer: str | None = None

    def __str__(self) -> str:
        return f"The ACL {self.acl} is missing, so Towpath cannot {self.purpose}."


def missing(admin: AdminClient, settings: Mapping[str, Any], acls: Collection[Acl]) -> set[Acl]:
    """Of a topic that does not exist yet, Kafka tells only whether it may be seen and made."""
    asking: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": _TIMEOUT}
    topics = sorted({_example(acl) for acl in acls if acl.kind == "topic"})
    groups = sorted({_example(acl) for acl in acls if acl.kind == "group"})
    answers = {
        "topic": admin.describe_topics(TopicCollection(topics), **asking) if topics else {},
        "group": admin.describe_consumer_groups(groups, **asking) if groups else {},
    }
    return {
        *(
            acl
            for acl in acls
            if acl.kind in answers
            and acl.operation != "Create"
            and _is_denied(acl, answers[acl.kind][_example(acl)])
        ),
        *_uncreatable(admin, [acl for acl in acls if acl.operation == "Create"], answers["topic"]),
        *(acl for acl in acls if acl.kind not in answers and not _may_transact(settings, acl)),
    }


def _example(acl: Acl) -> str:
    return acl.name.replace("*", "connection-test")


def _is_denied(acl: Acl, answer: Future[Any]) -> bool:
    try:
        operations = answer.result().authorized_operations
    except KafkaException as error:
        if error.args[0].code() in _ABSENT:
            return False
        if lacking(error.args[0], acl):
            # Any other operation would have let it be described.
            return acl.operation != "DescribeConfigs"
        raise
    allowed = {operation.name.replace("_", "") for operation in operations or ()}
    # Having answered, it allows Describe. So an empty list means that it does not tell.
    return bool(allowed) and not allowed & {acl.operation.upper(), "ALL"}


def _uncreatable(
    admin: AdminClient, acls: list[Acl], described: Mapping[str, Future[Any]]
) -> Iterator[Acl]:
    if absent := {acl.name: acl for acl in acls if described[acl.name].exception()}:
        topics = [NewTopic(name, num_partitions=1) for name in absent]
        tried = admin.create_topics(topics, validate_only=True, request_timeout=_TIMEOUT)
        for name, answer in tried.items():
            if (error := answer.exception()) and lacking(error.args[0], absent[name]):
                yield absent[name]


def _may_transact(settings: Mapping[str, Any], acl: Acl) -> bool:
    producer = Producer({**settings, "transactional.id": _example(acl), "log_level": 0})
    try:
        producer.init_transactions(2 * _TIMEOUT)
    except KafkaException as error:
        if lacking(error.args[0], acl):
            return False
        raise
    return True
