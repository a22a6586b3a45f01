"""Alters a group's offsets, or deletes the group, in a child process that has a deadline.

Kafka cannot fence these calls, so the deadline does: it lies within the job's lease, and a child
that is frozen past it dies on waking. It also keeps a crash out of the worker: see `lag.groups`.
"""

import signal
import subprocess
import sys
import time
from typing import Literal

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from controlplane.clusters.clients import client_settings
from towpath.kafka.acls import Acl, lacking
from towpath.kafka.connection import Connection

_TIMEOUT = 10
_ACT_WITHIN = 40
"""Seconds. With a request's timeout, it must stay below a job's lease."""
_BUSY = (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.NON_EMPTY_GROUP, KafkaError.REBALANCE_IN_PROGRESS)


class Order(msgspec.Struct, frozen=True):
    connection: Connection
    group: str
    deadline: float
    offsets: list[tuple[str, int, int]] | None = None
    """None deletes the group."""


class Answer(msgspec.Struct, frozen=True):
    outcome: Literal["done", "busy", "denied", "unknown"]
    """After `busy`, such as for a group with members, nothing has changed."""
    detail: str = ""


def next_deadline() -> float:
    """Take it before reading what an order rests on, and before renewing the lease."""
    return time.time() + _ACT_WITHIN


def write(order: Order) -> Answer:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=msgspec.json.encode(order),
        stdout=subprocess.PIPE,
        check=False,
    )
    if not child.stdout.endswith(b"\n"):
        return Answer("unknown", f"the call ended with status {child.returncode}")
    return msgspec.json.decode(child.stdout, type=Answer)


def _serve(order: Order) -> Answer:
    signal.alarm(max(1, int(order.deadline - time.time())))
    try:
        admin = AdminClient(client_settings(order.connection))
    except KafkaException as error:
        return Answer("busy", error.args[0].str())
    if time.time() >= order.deadline:
        return Answer("busy", "the worker was held up for too long")
    try:
        errors = _call(admin, order)
    except KafkaException as error:
        errors = [error.args[0]]
    if not errors or (order.offsets is None and errors[0].code() == KafkaError.GROUP_ID_NOT_FOUND):
        return Answer("done")
    if all(error.code() in _BUSY for error in errors):
        return Answer("busy", errors[0].str())
    if denial := lacking(errors[0], *_needs(order)):
        return Answer("denied", denial.rstrip("."))
    return Answer("unknown", errors[0].str())


def _needs(order: Order) -> list[Acl]:
    topics = sorted({topic for topic, _, _ in order.offsets or ()})
    on_group = Acl("Delete" if order.offsets is None else "Read", "group", order.group)
    return [on_group, *(Acl("Read", "topic", topic) for topic in topics)]


def _call(admin: AdminClient, order: Order) -> list[KafkaError]:
    if order.offsets is None:
        admin.delete_consumer_groups([order.group], request_timeout=_TIMEOUT)[order.group].result()
        return []
    wanted = ConsumerGroupTopicPartitions(order.group, [TopicPartition(*o) for o in order.offsets])
    asked = admin.alter_consumer_group_offsets([wanted], request_timeout=_TIMEOUT)
    return [p.error for p in asked[order.group].result().topic_partitions if p.error]


if __name__ == "__main__":
    answer = _serve(msgspec.json.decode(sys.stdin.buffer.read(), type=Order))
    sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
    sys.stdout.buffer.flush()
