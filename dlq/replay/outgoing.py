"""A replay's items as the records that it sends."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models.functions import Greatest, Length

from controlplane.encryption import unseal
from dlq.formats import read_failure
from dlq.formats.copies import failed_record
from dlq.models import Replay
from dlq.records import Record
from towpath.wire.headers import Headers, Stamp

_BATCH_BYTES = 8 * 1024 * 1024
_FRAMING = 12
"""The most that Kafka adds to a record, or to a header, beside its bytes."""


class Outgoing(NamedTuple):
    number: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    origin_partition: int | None
    size: int


def read(replay: Replay, first: int, most: int) -> tuple[list[Outgoing], int]:
    """The live items from `first` on that fit in memory, and the number that comes after them."""
    end = _end(replay, first, most)
    records: list[Outgoing] = []
    total = 0
    for record in _records(replay, first, end):
        if total > _BATCH_BYTES:
            return records, record.number
        records.append(record)
        total += record.size
    return records, end


def _end(replay: Replay, first: int, most: int) -> int:
    items = replay.items.filter(number__gte=first, number__lt=first + most).order_by("number")
    stored = ("dead_letter__sealed_record", "dead_letter__sealed_original", "sealed_repair")
    total = 0
    for number, size in items.values_list("number", Greatest(0, *map(Length, stored))):
        if (total := total + size) > _BATCH_BYTES:
            return int(number) + 1
    return first + most


def _records(replay: Replay, first: int, end: int) -> Iterator[Outgoing]:
    items = replay.items.filter(number__gte=first, number__lt=end, is_live=True)
    rows = items.order_by("number").values_list(
        "number", "sealed_repair", "dead_letter__sealed_record", "dead_letter__sealed_original"
    )
    for number, repair, sealed, original in rows:
        assert sealed, "a dead letter in a live plan is never purged"
        copy = Record.unsealed(sealed)
        failure = read_failure(copy)
        record = failed_record(copy, failure, Record.unsealed(original) if original else None)
        origin = failure.stamp
        stamp = Stamp(
            origin_topic=origin.origin_topic,
            origin_topic_id=origin.origin_topic_id,
            origin_partition=origin.origin_partition,
            origin_offset=origin.origin_offset,
            origin_timestamp=origin.origin_timestamp,
            replay=replay.pk,
            replay_item=number,
        )
        key, value = record.key, unseal(repair) if repair else record.value
        headers = record.headers + stamp.as_headers()
        size = len(key or b"") + len(value or b"") + _FRAMING
        for name, text in headers:
            size += 4 * len(name) + len(text or b"") + _FRAMING
        yield Outgoing(number, key, value, headers, origin.origin_partition, size)
