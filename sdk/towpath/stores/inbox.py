"""The events that have been applied. A claim commits with its effect, or not at all."""

import hashlib
from collections.abc import Collection

from towpath.stores.database import Session, as_json

PRUNE_STEP = 5000
_LONGEST = 400


def storable(name: str) -> str:
    """A name as it is where any database can hold and index it, and otherwise its hash."""
    if name.isascii() and name.isprintable() and len(name) <= _LONGEST:
        return name
    return "#" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()


async def claim(session: Session, consumer: str, events: Collection[str]) -> set[str]:
    """Claims these events, and gives those that were free. It waits for a rival's transaction to
    end. All claim in sorted order, so no two can wait for each other."""
    rows = await session.query(
        """
        INSERT INTO towpath_inbox (consumer, event)
        SELECT %s, json_array_elements_text(%s::json)
        ON CONFLICT DO NOTHING RETURNING event
        """,
        consumer,
        as_json(sorted(events)),
    )
    return {event for (event,) in rows}


async def release(session: Session, consumer: str, events: Collection[str]) -> None:
    """Withdraws claims whose effect will not be part of this transaction."""
    await session.query(
        """
        DELETE FROM towpath_inbox
        WHERE consumer = %s AND event = ANY (ARRAY(SELECT json_array_elements_text(%s::json)))
        """,
        consumer,
        as_json(list(events)),
    )


async def prune(session: Session, consumer: str, days: float) -> int:
    """Forgets up to `PRUNE_STEP` old claims, and counts them."""
    rows = await session.query(
        """
        WITH gone AS (
            DELETE FROM towpath_inbox WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM towpath_inbox
                WHERE consumer = %s AND claimed_at < now() - %s * interval '1 day'
                LIMIT %s FOR UPDATE SKIP LOCKED
            )) RETURNING 1
        ) SELECT count(*) FROM gone
        """,
        consumer,
        days,
        PRUNE_STEP,
    )
    return int(rows[0][0])
