"""The tables are nearly empty for months, and then fill in a second. No plan may count on that."""

from contextlib import closing

import pytest

from towpath.runtime.workers import run_to_end
from towpath.stores import inbox, parking, sequences
from towpath.stores.postgres import Postgres
from towpath.wire.headers import Stamp

OWNED = [("t", 0)]
RECORD = parking.Parked(b"", b"", [], Stamp(origin_topic="t", origin_partition=0, origin_offset=0))
ROWS_READ = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"


async def fill(session, keys):
    await sequences.lock(session, "c", dict.fromkeys(keys, 2))
    await inbox.claim(session, "c", keys)
    await parking.park(session, "c", [(key, 2, RECORD) for key in keys])


async def drain(session, keys):
    limits = {"most_of_a_key": 250, "most_records": 500, "most_bytes": 10**6}
    assert await parking.runnable(session, "c", OWNED, other_than=[], **limits)
    await parking.gaps(session, "c", OWNED)
    await sequences.advance(session, "c", dict.fromkeys(keys, 3), [])
    await inbox.release(session, "c", keys)


@pytest.mark.parametrize("upkeep", ["SELECT 1", "ANALYZE", "VACUUM (ANALYZE, TRUNCATE false)"])
def test_draining_reads_each_row_a_few_times_whatever_the_statistics_say(bank, upkeep):
    keys = [f"k{n}" for n in range(3000)]

    async def rows_read(database):
        for round_ in range(15):
            async with database.transaction() as session:
                await fill(session, [str(round_)])
                await drain(session, [str(round_)])
            if round_ == 1:
                bank.query(upkeep)
        async with database.transaction() as session:
            await fill(session, keys)
            [(before,)] = await session.query(ROWS_READ)
            await drain(session, keys[:200])
            [(after,)] = await session.query(ROWS_READ)
        return after - before

    with closing(Postgres(bank.url)) as database:
        assert 0 < run_to_end(rows_read(database)) < 15 * len(keys)
