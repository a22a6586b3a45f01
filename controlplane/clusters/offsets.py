"""Asks the broker for many partitions' offsets at once. What fails is left out."""

from collections.abc import Iterable, Mapping

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from controlplane.clusters.kafka import TIMEOUT, answered

Place = tuple[str, int]


def led(leaders: Mapping[str, list[bool]]) -> list[Place]:
    """The partitions that can be asked for. One that has no leader would fail them all."""
    return [(name, n) for name, own in leaders.items() for n, is_led in enumerate(own) if is_led]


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
