"""A replay's items as the records that it sends."""

from typing import NamedTuple

from django.db import connection

from controlplane.encryption import unseal
from dlq.formats import read_failure
from dlq.formats.copies import failed_record
from dlq.models import Replay
from dlq.records import Record
from towpath.wire.headers import Headers, Stamp

_BATCH_BYTES = 8 * 1024 * 1024
_FRAMING = 12
"""The most that Kafka adds to a record, or to a header, beside its bytes."""

# OFFSET makes it look each dead letter up. Free to choose, it scans the table for every batch.
_STORED = """
    SELECT number, so_far, sealed_repair, sealed_record, sealed_original FROM (
        SELECT number, sealed_repair, letter.*, sum(size) OVER (ORDER BY number) AS so_far
        FROM dlq_replayitem AS item, LATERAL (
            SELECT sealed_record, sealed_original, greatest(
                length(sealed_record), length(sealed_original), length(sealed_repair), 0
            ) AS size
            FROM dlq_deadletter WHERE id = item.dead_letter_id OFFSET 0
        ) AS letter
        WHERE replay_id = %s AND number >= %s AND number < %s AND is_live
    ) AS items WHERE so_far - size <= %s ORDER BY number
"""


class Outgoing(NamedTuple):
    number: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    origin_partition: int | None
    size: int


def read(replay: Replay, first: int, most: int) -> tuple[list[Outgoing], int]:
    """The live items from `first` on that fit in memory, and the number that comes after them."""
    with connection.cursor() as cursor:
        cursor.execute(_STORED, [replay.pk, first, first + most, _BATCH_BYTES])
        rows = cursor.fetchall()
    records: list[Outgoing] = []
    total = 0
    for number, stored_so_far, *sealed in rows:
        records.append(record := _outgoing(replay, number, *sealed))
        total += record.size
        if max(total, stored_so_far) > _BATCH_BYTES:
            return records, number + 1
    return records, first + most


def _outgoing(
    replay: Replay, number: int, repair: bytes | None, sealed: bytes | None, original: bytes | None
) -> Outgoing:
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
    return Outgoing(number, key, value, headers, origin.origin_partition, size)
