"""The tables, and their version. A released step never changes: a change is a new step."""

from towpath.errors import SetupError
from towpath.stores.database import Database, Session

STEPS = (
    """
    CREATE TABLE IF NOT EXISTS towpath_schema (version integer PRIMARY KEY);

    CREATE TABLE IF NOT EXISTS towpath_inbox (
        consumer   text COLLATE "C",
        event      text COLLATE "C",
        claimed_at timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (consumer, event)
    );
    CREATE INDEX IF NOT EXISTS towpath_inbox_age ON towpath_inbox (claimed_at);

    CREATE TABLE IF NOT EXISTS towpath_keys (
        consumer text COLLATE "C",
        key      text COLLATE "C",
        expected bigint NOT NULL,
        PRIMARY KEY (consumer, key)
    ) WITH (fillfactor = 70);

    CREATE TABLE IF NOT EXISTS towpath_parked (
        id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        consumer         text COLLATE "C" NOT NULL,
        key              text COLLATE "C" NOT NULL,
        sequence         bigint NOT NULL,
        origin_topic     text NOT NULL,
        origin_partition bigint NOT NULL,
        origin_offset    bigint NOT NULL,
        record           bytea NOT NULL,
        parked_at        timestamptz NOT NULL DEFAULT now(),
        UNIQUE (consumer, key, sequence)
    );

    INSERT INTO towpath_schema VALUES (1) ON CONFLICT DO NOTHING;
    """,
)
VERSION = len(STEPS)


async def migrate(database: Database) -> int:
    """Brings the tables up to date, and gives the version that they had."""
    async with database.transaction() as session:
        await session.query("SELECT pg_advisory_xact_lock(hashtext('towpath_schema'))")
        found = await _version(session)
        for step in STEPS[found:]:
            await session.query(step)
    return found


async def check(database: Database) -> None:
    async with database.transaction() as session:
        found = await _version(session)
    if found < VERSION:
        state = f"are at version {found}, not {VERSION}" if found else "are missing"
        raise SetupError(
            f"The runtime's tables {state} in the service's database. Run `towpath migrate`, "
            "or with Django, add `towpath.django` to INSTALLED_APPS and migrate."
        )


async def forget(database: Database, consumer: str) -> None:
    """Removes all that is kept for a consumer."""
    async with database.transaction() as session:
        for table in ("towpath_inbox", "towpath_keys", "towpath_parked"):
            await session.query(f"DELETE FROM {table} WHERE consumer = %s", consumer)


async def _version(session: Session) -> int:
    if not (await session.query("SELECT to_regclass('towpath_schema') IS NOT NULL"))[0][0]:
        return 0
    found: int = (await session.query("SELECT coalesce(max(version), 0) FROM towpath_schema"))[0][0]
    if found > VERSION:
        raise SetupError(
            f"The runtime's tables are at version {found}, and this towpath knows {VERSION}. "
            "Upgrade it."
        )
    return found
