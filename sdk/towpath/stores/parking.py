"""Records that wait, whole, for an earlier event of their key."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from towpath.stores.database import Session, as_json
from towpath.wire.control import Skip
from towpath.wire.headers import Headers, Stamp

Address = tuple[str, int]

_OWNED = """
    p.consumer = %s AND (p.origin_topic, p.origin_partition) IN (
        SELECT a ->> 0, (a ->> 1)::bigint FROM json_array_elements(%s::json) a
    )
"""
# A lookup, not a join: statistics usually say that nothing is parked, and a join planned for that
# takes quadratic time.
_EXPECTED = "(SELECT expected FROM towpath_keys WHERE consumer = p.consumer AND key = p.key)"


class Parked(msgspec.Struct):
    """Stored as MessagePack. A field may be added, with a default."""

    key: bytes | None
    value: bytes | None
    headers: Headers
    stamp: Stamp
    headers_lost: bool = False


class Gap(NamedTuple):
    """A key that waits, known by the origin of its first parked record."""

    topic: str
    partition: int
    offset: int
    expected: int
    sequence: int


def decode(record: bytes) -> Parked:
    return msgspec.msgpack.decode(record, type=Parked)


async def count(session: Session, consumer: str) -> int:
    rows = await session.query("SELECT count(*) FROM towpath_parked WHERE consumer = %s", consumer)
    return int(rows[0][0])


async def holds(session: Session, consumer: str, key: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM towpath_parked WHERE consumer = %s AND key = %s)"
    return bool((await session.query(sql, consumer, key))[0][0])


async def park(
    session: Session, consumer: str, records: Collection[tuple[str, int, Parked]]
) -> list[Stamp]:
    """Each is a locked key, a sequence number, and the record. Of two with one number the first
    stays, unless the second is a replay: someone is waiting to hear what becomes of that. It
    gives the stamps of the replays that have lost their place so."""
    rivals = [(key, sequence, parked.stamp) for key, sequence, parked in records]
    kept: dict[tuple[str, int], Parked] = {}
    for key, sequence, parked in records:
        if (key, sequence) not in kept or parked.stamp.replay is not None:
            kept[key, sequence] = parked
    rows = [
        (
            *(key, sequence),
            *(parked.stamp.origin_topic, parked.stamp.origin_partition, parked.stamp.origin_offset),
            msgspec.msgpack.encode(parked),
        )
        for (key, sequence), parked in kept.items()
    ]
    if replays := [place for place, parked in kept.items() if parked.stamp.replay is not None]:
        replaced = await session.query(
            """
            DELETE FROM towpath_parked USING jsonb_array_elements(%s::jsonb) r
            WHERE consumer = %s AND key = r ->> 0 AND sequence = (r ->> 1)::bigint
            RETURNING key, sequence, record
            """,
            as_json(replays),
            consumer,
        )
        rivals += [(key, sequence, decode(record).stamp) for key, sequence, record in replaced]
    await session.query(
        """
        INSERT INTO towpath_parked
            (consumer, key, sequence, origin_topic, origin_partition, origin_offset, record)
        SELECT %s, r ->> 0, (r ->> 1)::bigint, r ->> 2, (r ->> 3)::bigint, (r ->> 4)::bigint,
            decode(r ->> 5, 'base64')
        FROM jsonb_array_elements(%s::jsonb) r
        ON CONFLICT DO NOTHING
        """,
        consumer,
        as_json(rows),
    )
    return [
        stamp
        for key, sequence, stamp in rivals
        if stamp.replay is not None and _item(stamp) != _item(kept[key, sequence].stamp)
    ]


def _item(stamp: Stamp) -> tuple[int | None, int | None]:
    return stamp.replay, stamp.replay_item


async def runnable(
    session: Session,
    consumer: str,
    owned: Collection[Address],
    *,
    other_than: Collection[int],
    most_of_a_key: int,
    most_records: int,
    most_bytes: int,
) -> list[tuple[int, Parked]]:
    """The records, by row id, that follow without a gap from what their key expects."""
    rows = await session.query(
        f"""
        WITH wanted AS (
            SELECT q.id, q.key, q.sequence, q.record FROM towpath_parked p, LATERAL (
                SELECT *, sequence - p.sequence + 1 = row_number() OVER (ORDER BY sequence) follows
                FROM towpath_parked
                WHERE consumer = p.consumer AND key = p.key AND sequence >= p.sequence
                ORDER BY sequence LIMIT %s
            ) q
            WHERE {_OWNED} AND p.sequence = {_EXPECTED} AND q.follows
                AND q.id NOT IN (SELECT json_array_elements_text(%s::json)::bigint)
            LIMIT %s
        )
        SELECT id, record FROM (
            SELECT *, sum(length(record)) OVER (ORDER BY key, sequence) - length(record) AS ahead
            FROM wanted
        ) sized WHERE ahead < %s ORDER BY ahead
        """,
        *(most_of_a_key, consumer, as_json(list(owned)), as_json(list(other_than))),
        *(most_records, most_bytes),
    )
    return [(row, decode(record)) for row, record in rows]


async def remove(session: Session, rows: Collection[int]) -> None:
    await session.query("DELETE FROM towpath_parked WHERE id = ANY (%s::bigint[])", list(rows))


async def gaps(
    session: Session, consumer: str, owned: Collection[Address]
) -> tuple[list[Gap], int]:
    """The keys that wait, oldest first, and how many records are parked in all."""
    rows = await session.query(
        f"""
        SELECT origin_topic, origin_partition, origin_offset, {_EXPECTED}, sequence, records FROM (
            SELECT DISTINCT ON (p.key) p.id, p.consumer, p.key, p.sequence, p.origin_topic,
                p.origin_partition, p.origin_offset, count(*) OVER (PARTITION BY p.key) AS records
            FROM towpath_parked p WHERE {_OWNED} ORDER BY p.key, p.sequence
        ) p ORDER BY id
        """,
        consumer,
        as_json(list(owned)),
    )
    found = [Gap(*row[:5]) for row in rows]
    return [gap for gap in found if gap.expected < gap.sequence], sum(row[5] for row in rows)


async def skip_gap(session: Session, consumer: str, skip: Skip) -> None:
    """Gives up on what is missing before the record named, if it is its key's first parked one."""
    await session.query(
        """
        UPDATE towpath_keys k SET expected = p.sequence FROM towpath_parked p
        WHERE p.consumer = %s AND k.consumer = p.consumer AND k.key = p.key
            AND (p.origin_topic, p.origin_partition, p.origin_offset) = (%s, %s, %s)
            AND k.expected < p.sequence AND NOT EXISTS (
                SELECT FROM towpath_parked earlier WHERE earlier.consumer = p.consumer
                    AND earlier.key = p.key AND earlier.sequence < p.sequence
            )
        """,
        *(consumer, skip.topic, skip.partition, skip.offset),
    )
