"""Several workers and instances on one database, on real Kafka."""

import json
import signal
import subprocess
import sys
import threading

import psycopg
import pytest

from tests.support import until
from tests.towpath.bank import INBOX, Bank, book, event, ordered
from towpath.wire.control import Pause, Skip
from towpath.wire.headers import Stamp


def by_account(event):
    return event["account"]


def test_a_deadlock_costs_no_attempt(bank_rig, bank):
    rig, meeting = bank_rig, threading.Barrier(2)
    rig.define(partitions=2, concurrency=2, errorHandling={"maxAttempts": 1}, **INBOX)
    rig.send([event(0), event(1)], partition=lambda event: event["number"])
    met = set()

    @rig.consumer.on()
    def handle(event, ctx):
        number = event["number"]
        ctx.db.execute("SELECT pg_advisory_xact_lock(%s)", (number,))
        if number not in met:
            met.add(number)
            meeting.wait(30)
        ctx.db.execute("SELECT pg_advisory_xact_lock(%s)", (1 - number,))
        book(event, ctx)

    instance = rig.start()
    rig.await_commit(2)
    assert (sorted(bank.entries()), rig.dead_letters()) == ([0, 1], [])
    assert instance.count("retries", reason="contention") >= 1


def test_applied_once_when_the_same_events_race_on_several_partitions(bank_rig, bank):
    rig = bank_rig
    rig.define(partitions=4, concurrency=4, **INBOX)
    for number in range(4):
        events = [event(n) for n in range(500)][:: 1 if number % 2 else -1]
        rig.send(events, partition=lambda _, number=number: number)
    rig.consumer.on(book)
    instance = rig.start()
    rig.await_commit(2000)
    assert (sorted(bank.entries()), instance.count("duplicates")) == (list(range(500)), 1500)


def test_keys_in_order_when_a_replay_fills_a_gap_while_the_next_is_being_parked(bank_rig, bank):
    rig, accounts = bank_rig, [f"k{n}" for n in range(200)]
    rig.define(partitions=2, concurrency=4, **ordered(firstSequence=1))
    rig.approve()
    rig.consumer.on(book)
    first, second = rig.start(), rig.start()
    until(lambda: first.owned(rig.topic) and second.owned(rig.topic))
    headers = Stamp(origin_topic=rig.topic, origin_partition=0, origin_offset=0).as_headers()
    replays = [
        {"key": account, "value": json.dumps(event(1, account)), "headers": headers, "partition": 1}
        for account in accounts
    ]
    replaying = threading.Thread(
        target=rig.kafka.produce, args=(rig.definition.replay_topic, replays)
    )
    replaying.start()
    rig.send([event(n, account) for n in (2, 3) for account in accounts], key=by_account)
    replaying.join()
    until(lambda: bank.count("entries") == 600)
    orders = bank.query(
        "SELECT DISTINCT array_agg(number ORDER BY id) FROM entries GROUP BY account"
    )
    assert (orders, bank.count("towpath_parked")) == ([([1, 2, 3],)], 0)


def test_no_silent_pause_holds_parked_records_too(bank_rig, bank):
    rig = bank_rig
    rig.define(**ordered())
    rig.approve()
    rig.send([event(1), event(3)], key=by_account)
    rig.consumer.on(book)
    instance = rig.start()
    until(lambda: instance.problem("gap") and instance.report().gauges["parked_records"] == 1)
    skips = (Skip(topic=rig.topic, partition=0, offset=1),)
    rig.control(pauses=(Pause(id=1),), skips=skips)
    until(lambda: not instance.problem("gap"))
    assert bank.entries() == [1]
    rig.control(skips=skips)
    until(lambda: bank.entries() == [1, 3])


def test_a_paused_partitions_parked_records_do_not_keep_anothers_waiting(bank_rig, bank):
    rig, accounts = bank_rig, [f"a{n}" for n in range(2100)]
    rig.define(partitions=2, **ordered(firstSequence=1))
    rig.approve()
    rig.send([event(2, account) for account in accounts], key=by_account)
    rig.send([event(2, "b")], key=by_account, partition=lambda _: 1)
    rig.consumer.on(book)
    instance = rig.start()
    rig.await_commit(2101)
    rig.control(pauses=(Pause(id=1, topic=rig.topic, partitions=(0,)),))
    until(lambda: instance.report().pauses)
    bank.query("UPDATE towpath_keys SET expected = 2")
    until(lambda: bank.entries("b"), 10)
    assert bank.count("entries") == 1


def test_applied_once_when_a_frozen_instance_wakes_after_another_took_over(bank_rig, bank):
    rig = bank_rig
    rig.define(sessionTimeoutMs=1500, limits={"stuckAfterSeconds": 3}, **ordered())
    rig.send([event(n) for n in range(20)], key=by_account)
    zombie = rig.spawn("""
        @consumer.on()
        def handle(event, ctx):
            sql = "INSERT INTO entries (account, number) VALUES ('a', %s)"
            ctx.db.execute(sql, [event["number"]])
            if event["number"] == 10:
                note("freezing")
                os.kill(os.getpid(), 19)
    """)
    until(rig.notes)
    rig.consumer.on(book)
    rig.start()
    rig.await_commit(20)
    zombie.send_signal(signal.SIGCONT)
    until(lambda: "Lost" in zombie.log())
    zombie.terminate()
    assert zombie.wait(30) == 0
    assert (bank.entries(), rig.dead_letters()) == (list(range(20)), [])


@pytest.mark.parametrize("style", ["plain", "async"])
def test_an_outage_is_not_poison_when_the_database_restarts(rig, own_postgres, style):
    bank = Bank(own_postgres)
    rig.database_url = bank.url
    errors = {"outageLimitSeconds": 0.5}
    rig.define(partitions=2, concurrency=2, errorHandling=errors, **INBOX)

    async def on_the_loop(event, ctx):
        await book(event, ctx)

    rig.consumer.on(book if style == "plain" else on_the_loop)
    rig.send([event(n) for n in range(100)], partition=lambda event: event["number"] % 2)
    instance = rig.start()
    rig.await_commit(100)
    own_postgres.kill()
    rig.send([event(n) for n in range(100, 200)], partition=lambda event: event["number"] % 2)
    until(lambda: instance.problem("outage"))
    own_postgres.start()
    rig.await_commit(200)
    assert (sorted(bank.entries()), rig.dead_letters()) == (list(range(200)), [])


def migrate(url, *options):
    command = [sys.executable, "-m", "towpath", "migrate", *options]
    return subprocess.run(
        command, env={"TOWPATH_DATABASE_URL": url}, capture_output=True, text=True
    )


def test_missing_tables_fail_at_start_and_migrate_makes_them(rig, postgres):
    rig.define(**INBOX)
    rig.consumer.on(lambda event, ctx: None)
    assert "TOWPATH_DATABASE_URL" in str(rig.start().failure())
    rig.database_url = postgres.create_database()
    assert "towpath migrate" in str(rig.start().failure())
    assert "are now at version" in migrate(rig.database_url).stdout
    assert "were already" in migrate(rig.database_url).stdout
    rig.start_ready()


def test_the_printed_sql_makes_the_same_tables_and_newer_ones_are_refused(postgres):
    url = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(migrate("", "--sql").stdout)
        assert "were already" in migrate(url).stdout
        connection.execute("INSERT INTO towpath_schema VALUES (99)")
    assert "at version 99" in migrate(url).stderr


def test_a_malformed_address_is_refused_without_showing_the_password():
    result = migrate("postgres:/user:hunter2@host")
    assert (result.returncode, "hunter2" in result.stderr) == (1, False)
    assert "postgresql://" in result.stderr


def test_a_replay_of_an_event_that_is_parked_already_hears_what_becomes_of_it(bank_rig, bank):
    rig = bank_rig
    rig.define(**ordered())
    rig.approve()
    rig.send([event(1), event(3)], key=by_account)
    rig.consumer.on(book)
    instance = rig.start()
    until(lambda: instance.problem("gap"))
    origin = {"origin_topic": rig.topic, "origin_partition": 0, "origin_offset": 1}
    headers = Stamp(**origin, replay=1, replay_item=1).as_headers()
    replay = {"key": "a", "value": json.dumps(event(3)), "headers": headers}
    rig.kafka.produce(rig.definition.replay_topic, [replay])
    until(lambda: instance.report().outcomes)
    rig.send([event(2)], key=by_account)
    until(lambda: [o.outcome for o in instance.report().outcomes] == ["parked", "applied"])
    assert bank.entries() == [1, 2, 3]
