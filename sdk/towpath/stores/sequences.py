"""The sequence number that each key expects next.

Applying, parking and skipping all hold the key's row lock, so each sees what the others did.
"""

from collections.abc import Collection, Mapping

from towpath.stores import parking
from towpath.stores.database import Session, as_json


async def lock(session: Session, consumer: str, baselines: Mapping[str, int]) -> dict[str, int]:
    """Locks these keys, in sorted order, and gives what each expects. A key that is new expects
    its baseline."""
    rows = await session.query(
        """
        INSERT INTO towpath_keys AS k (consumer, key, expected)
        SELECT %s, key, value::bigint FROM json_each_text(%s::json)
        ON CONFLICT (consumer, key) DO UPDATE SET expected = k.expected
        RETURNING key, expected
        """,
        consumer,
        as_json(dict(sorted(baselines.items()))),
    )
    return {key: expected for key, expected in rows}  # noqa: C416


async def advance(
    session: Session, consumer: str, expected: Mapping[str, int], settled: Collection[int]
) -> list[tuple[str, int, parking.Parked]]:
    """Moves locked keys on, and drops the parked records that they have passed. It gives those
    that are not among the `settled` rows, each with its key and number."""
    rows = await session.query(
        """
        WITH moved AS (
            INSERT INTO towpath_keys (consumer, key, expected)
            SELECT %s, key, value::bigint FROM json_each_text(%s::json)
            ON CONFLICT (consumer, key) DO UPDATE SET expected = excluded.expected
            RETURNING consumer, key, expected
        ), dropped AS (
            DELETE FROM towpath_parked p USING moved m
            WHERE p.consumer = m.consumer AND p.key = m.key AND p.sequence < m.expected
            RETURNING p.id, p.key, p.sequence, p.record
        )
        SELECT key, sequence, record FROM dropped
        WHERE id NOT IN (SELECT json_array_elements_text(%s::json)::bigint)
        """,
        consumer,
        as_json(expected),
        as_json(list(settled)),
    )
    return [(key, sequence, parking.decode(record)) for key, sequence, record in rows]
