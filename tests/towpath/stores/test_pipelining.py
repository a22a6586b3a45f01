"""Writes that are held back and sent together: a handler must not be able to tell."""

import inspect
from contextlib import suppress

import psycopg
import pytest
from psycopg.types.json import Json

from tests.support import until
from tests.towpath.bank import BOOK, INBOX, book, event
from towpath import Reject
from towpath.runtime.workers import run_to_end
from towpath.stores import pipelining
from towpath.stores.postgres import Postgres

MANY = [event(n) for n in range(300)]
ODD = 200
COUNT = "SELECT count(*) FROM entries"


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    """The size of each pipeline. Jobs are as large as may be, however slow the machine is."""
    monkeypatch.setattr("towpath.runtime.pace.JobSize.next", lambda *_: 150)
    sizes, send = [], pipelining.Backlog.send

    def counted(backlog, pgconn):
        sizes.append(len(backlog.writes))
        return send(backlog, pgconn)

    monkeypatch.setattr(pipelining.Backlog, "send", counted)
    yield sizes
    assert sizes, "nothing was held back, so the test has shown nothing"


@pytest.fixture(params=["plain", "async"])
def run(request, harness_for):
    """Runs a handler that is written once, with `await got(...)` around each call of `ctx.db`."""

    def run(handle):
        def plain(event, ctx):
            run_to_end(handle(event, ctx))

        harness = harness_for(plain if request.param == "plain" else handle, INBOX, events=MANY)
        harness.run()
        return harness

    return run


async def got(value):
    return await value if inspect.isawaitable(value) else value


def all_but_the_odd_one():
    return [n for n in range(300) if n != ODD]


def test_writes_share_round_trips_and_keep_their_order(run, bank, sent):
    calls = []

    async def handle(event, ctx):
        calls.append(event["number"])
        await got(book(event, ctx))
        await got(ctx.db.execute("UPDATE entries SET number = -number WHERE number = %s", [ODD]))

    run(handle)
    assert calls == list(range(300))
    assert bank.entries() == [-n if n == ODD else n for n in range(300)]
    assert sum(sent) > 500
    assert len(sent) < 10


def test_a_read_through_any_cursor_sees_all_earlier_writes(run):
    seen = []

    async def handle(event, ctx):
        await got(book(event, ctx))
        if event["number"] in (100, ODD):
            is_async = isinstance(ctx.db, psycopg.AsyncConnection)
            own = (psycopg.AsyncClientCursor if is_async else psycopg.ClientCursor)(ctx.db)
            cursor = await got((own if event["number"] == ODD else ctx.db).execute(COUNT))
            seen.append(await got(cursor.fetchone()))

    run(handle)
    assert seen == [(101,), (ODD + 1,)]


@pytest.mark.parametrize(("name", "told"), [("rowcount", 1), ("statusmessage", "INSERT 0 1")])
def test_a_result_that_is_seldom_read_is_right(run, bank, name, told):
    seen = []

    async def handle(event, ctx):
        cursor = await got(book(event, ctx))
        if event["number"] == ODD:
            seen.append(getattr(cursor, name))

    run(handle)
    assert (seen, bank.entries()) == ([told], list(range(300)))


def test_an_sql_error_is_met_at_its_statement_and_blamed_on_its_record(run, bank):
    bank.query(f"ALTER TABLE entries ADD CHECK (number <> {ODD})")

    async def handle(event, ctx):
        try:
            await got(book(event, ctx))
        except psycopg.errors.CheckViolation as error:
            raise Reject("Met at its statement.") from error
        ctx.publish("out", event["number"])

    harness = run(handle)
    (letter,) = harness.dead_letters
    assert (letter.origin.origin_offset, letter.attempts) == (ODD, 1)
    assert str(letter.error) == "Met at its statement."
    assert bank.entries() == all_but_the_odd_one()
    assert [int(output.value) for output in harness.published] == all_but_the_odd_one()


def test_a_handler_that_swallows_everything_cannot_lose_a_neighbours_error(run, bank):
    bank.query(f"ALTER TABLE entries ADD CHECK (number <> {ODD})")

    async def handle(event, ctx):
        await got(book(event, ctx))
        if event["number"] == ODD + 4:
            with suppress(BaseException):
                await got(ctx.db.execute(COUNT))

    harness = run(handle)
    assert [letter.origin.origin_offset for letter in harness.dead_letters] == [ODD]
    assert bank.entries() == all_but_the_odd_one()


def test_an_error_in_a_nested_transaction_is_caught_with_no_second_run(harness_for, bank):
    bank.query("ALTER TABLE entries ADD CHECK (number >= 0)")
    calls = []

    def handle(event, ctx):
        calls.append(event["number"])
        book(event, ctx)
        if event["number"] == ODD:
            with suppress(psycopg.errors.CheckViolation), ctx.db.transaction():
                ctx.db.execute(BOOK, ("a", -1))

    harness_for(handle, INBOX, events=MANY).run()
    assert calls == bank.entries() == list(range(300))


def test_values_are_those_of_the_moment_of_the_call(run, bank):
    bank.query("CREATE TABLE notes (id serial, document json, raw bytea)")
    document, raw = {}, bytearray(2)

    async def handle(event, ctx):
        document["n"], raw[:] = event["number"], event["number"].to_bytes(2)
        sql = "INSERT INTO notes (document, raw) VALUES (%s, %s)"
        await got(ctx.db.execute(sql, (Json(document), raw)))

    run(handle)
    notes = bank.query("SELECT document, raw FROM notes ORDER BY id")
    assert notes == [({"n": n}, n.to_bytes(2)) for n in range(300)]


def test_a_slow_write_runs_again_in_its_handler_under_the_services_own_timeout(harness_for, bank):
    bank.query("CREATE TABLE naps (seconds float)")
    timeouts = []

    def handle(event, ctx):
        nap = 1.05 if event["number"] == ODD else 0.0
        ctx.db.execute("INSERT INTO naps SELECT %(s)s FROM pg_sleep(%(s)s)", {"s": nap})
        if event["number"] in (100, ODD):
            timeouts.append(ctx.db.execute("SHOW statement_timeout").fetchone())

    harness = harness_for(handle, INBOX, events=MANY)
    harness.run()
    assert (timeouts, harness.dead_letters, bank.count("naps")) == ([("0",)] * 2, [], 300)


def test_a_lost_connection_loses_and_repeats_nothing(run, bank):
    once = [ODD]

    async def handle(event, ctx):
        await got(book(event, ctx))
        if event["number"] in once:
            once.clear()
            bank.query("SELECT pg_terminate_backend(%s, 5000)", ctx.db.info.backend_pid)

    assert run(handle).dead_letters == []
    assert bank.entries() == list(range(300))


@pytest.mark.parametrize("account", ["a", "a" * 1500], ids=["small", "large"])
def test_a_process_that_freezes_in_a_full_pipeline_counts_as_idle(bank, account):
    class Freezing:
        """Stops for good when the pipeline lacks only its end."""

        def __init__(self, pgconn):
            self.pgconn = pgconn

        def __getattr__(self, name):
            return getattr(self.pgconn, name)

        def pipeline_sync(self):
            rows = "SELECT 1 FROM pg_stat_activity WHERE pid = %s"
            until(lambda: not bank.query(rows, self.backend_pid), 10)
            raise TimeoutError

    async def freeze():
        async with Postgres(bank.url).transaction() as session:
            connection, most = session.handle, 0
            await session.query("SET LOCAL idle_in_transaction_session_timeout = '1s'")
            session.hold_writes()
            while not most or len(connection.backlog.writes) != most:
                before = len(connection.backlog.writes)
                connection.execute(BOOK, (account, 1))
                most = before if len(connection.backlog.writes) < before else most
            next(connection.backlog.send(Freezing(connection.pgconn)))

    with pytest.raises(TimeoutError):
        run_to_end(freeze())
    assert bank.entries(account) == []
