"""The sequence number that each key expects next.

Applying, parking and skipping all hold the key's row lock, so each sees what the others did.
"""

from collections.abc import Mapping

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


async def advance(session: Session, consumer: str, expected: Mapping[str, int]) -> None:
    """Moves locked keys on, and drops the parked records that they have passed."""
    await session.query(
        """
        WITH moved AS (
            INSERT INTO towpath_keys (consumer, key, expected)
            SELECT %s, key, value::bigint FROM json_each_text(%s::json)
            ON CONFLICT (consumer, key) DO UPDATE SET expected = excluded.expected
            RETURNING consumer, key, expected
        )
        DELETE FROM towpath_parked p USING moved m
        WHERE p.consumer = m.consumer AND p.key = m.key AND p.sequence < m.expected
        """,
        consumer,
        as_json(expected),
    )
