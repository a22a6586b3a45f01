"""Asks the broker about many groups at once. What fails is left out, and holds up nothing else."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from controlplane.clusters.kafka import TIMEOUT, answered

Place = tuple[str, int]


class GroupView(NamedTuple):
    state: str
    members: list[str]
    owners: dict[Place, str]
    committed: dict[Place, int]


def view_groups(admin: AdminClient, names: list[str]) -> dict[str, GroupView]:
    descriptions = admin.describe_consumer_groups(names, request_timeout=TIMEOUT)
    requests: dict[str, Future[Any]] = {}
    for name in names:
        group = ConsumerGroupTopicPartitions(name)
        requests |= admin.list_consumer_group_offsets([group], request_timeout=TIMEOUT)
    offsets = answered(requests)
    return {
        name: _view(description, offsets[name].topic_partitions)
        for name, description in answered(descriptions).items()
        if name in offsets
    }


def starts(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    return _offsets(admin, places, OffsetSpec.earliest(), "read_uncommitted")  # type: ignore[no-untyped-call]


def ends(admin: AdminClient, places: Iterable[Place], isolation: str) -> dict[Place, int]:
    return _offsets(admin, places, OffsetSpec.latest(), isolation)  # type: ignore[no-untyped-call]


def _offsets(
    admin: AdminClient, places: Iterable[Place], spec: OffsetSpec, isolation: str
) -> dict[Place, int]:
    wanted = {TopicPartition(*place): spec for place in places}
    if not wanted:
        return {}
    level = IsolationLevel[isolation.upper()]
    found = answered(admin.list_offsets(wanted, isolation_level=level, request_timeout=TIMEOUT))
    return {(p.topic, p.partition): info.offset for p, info in found.items() if info.offset >= 0}


def _view(description: Any, offsets: list[TopicPartition]) -> GroupView:
    return GroupView(
        state=description.state.name.lower(),
        members=sorted(member.client_id for member in description.members),
        owners={
            (held.topic, held.partition): member.client_id
            for member in description.members
            for held in member.assignment.topic_partitions
        },
        committed={(p.topic, p.partition): p.offset for p in offsets if p.offset >= 0},
    )
