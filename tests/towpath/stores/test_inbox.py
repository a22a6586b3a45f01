"""The inbox, through the real pipeline on real PostgreSQL."""

from contextlib import suppress

import psycopg
import pytest

from tests.towpath.bank import BOOK, INBOX, book, event
from towpath import Reject

MANY = [event(n) for n in range(100)]


def book_all(events, ctx):
    for each in events:
        book(each, ctx)


async def book_async(event, ctx):
    await book(event, ctx)


@pytest.mark.parametrize("handler", [book, book_async, book_all])
def test_applied_once_through_repeats_redelivery_and_a_new_process(harness_for, bank, handler):
    events = [*MANY, event(3), event(99)]
    harness = harness_for(handler, INBOX, batch=handler is book_all, events=events)
    harness.run()
    harness.redeliver()
    assert bank.entries() == list(range(100))
    assert (harness.count("applied"), harness.duplicates, harness.committed()) == (100, 104, 102)


def test_many_records_share_a_transaction_only_for_a_declared_database_effect(harness_for, bank):
    harness_for(book, INBOX, events=MANY).run()
    assert bank.count("(SELECT DISTINCT xmin::text FROM entries) t") < 50
    bank.query("TRUNCATE entries")
    harness_for(book, INBOX | {"effect": "external"}, events=MANY).run()
    assert bank.count("(SELECT DISTINCT xmin::text FROM entries) t") == 100


def test_an_external_effect_is_not_repeated_for_a_neighbours_failure(harness_for):
    calls = []

    def call(event, ctx):
        calls.append(event["number"])
        if event["number"] == 50:
            raise Reject

    harness_for(call, INBOX | {"effect": "external"}, events=MANY).run()
    assert calls == list(range(100))


@pytest.mark.parametrize("how", ["one by one", "batch", "named in a batch"])
def test_when_item_five_fails_the_others_are_applied_once_and_its_writes_are_not(
    harness_for, bank, how
):
    def handle(event, ctx):
        book(event, ctx)
        if event["number"] == 45:
            raise ValueError

    def handle_all(events, ctx):
        for index, each in enumerate(events):
            try:
                handle(each, ctx)
            except ValueError as error:
                if how == "batch":
                    raise
                ctx.fail(index, error)

    batch = how != "one by one"
    harness = harness_for(handle_all if batch else handle, INBOX, batch=batch, events=MANY)
    harness.run()
    assert bank.entries() == [n for n in range(100) if n != 45]
    assert [(letter.origin.origin_offset, letter.attempts) for letter in harness.dead_letters] == [
        (45, 3)
    ]


def test_applied_once_the_replay_of_a_dead_letter_is_not_taken_for_a_duplicate(harness_for, bank):
    broken = True

    def handle(event, ctx):
        book(event, ctx)
        if broken and event["number"] == 45:
            raise Reject

    harness = harness_for(handle, INBOX, events=MANY)
    harness.run()
    broken = False
    for _ in range(2):
        harness.replay(harness.dead_letters[0])
    assert (bank.entries()[-2:], harness.duplicates) == ([99, 45], 1)


def test_a_swallowed_sql_error_is_blamed_on_its_record_and_loses_no_neighbour(harness_for, bank):
    def handle(event, ctx):
        book(event, ctx)
        if event["number"] == 45:
            with suppress(psycopg.Error):
                ctx.db.execute("SELECT 1 / 0")

    harness = harness_for(handle, INBOX, events=MANY)
    harness.run()
    (letter,) = harness.dead_letters
    assert (letter.origin.origin_offset, "after an SQL error" in str(letter.error)) == (45, True)
    assert bank.entries() == [n for n in range(100) if n != 45]


def test_an_sql_error_caught_around_a_nested_transaction_is_no_failure(harness_for, bank):
    def handle(event, ctx):
        with suppress(psycopg.Error), ctx.db.transaction():
            ctx.db.execute("SELECT 1 / 0")
        book(event, ctx)

    harness_for(handle, INBOX, events=MANY).run()
    assert bank.entries() == list(range(100))


def test_a_constraint_that_fails_at_commit_is_traced_to_its_record(harness_for, bank):
    bank.query("ALTER TABLE entries ADD UNIQUE (number) DEFERRABLE INITIALLY DEFERRED")
    harness = harness_for(book, INBOX, events=[*MANY[:60], event(7, "b"), *MANY[60:]])
    harness.run()
    assert [letter.key for letter in harness.dead_letters] == [b"b"]
    assert bank.entries() == list(range(100))


def test_a_handler_cannot_commit_the_claims_of_its_neighbours(harness_for, bank):
    harness = harness_for(lambda event, ctx: ctx.db.commit(), INBOX, events=[event(1)])
    harness.run()
    assert (len(harness.dead_letters), bank.count("towpath_inbox")) == (1, 0)


def test_an_event_with_no_id_is_rejected_unless_it_is_known_by_its_origin(harness_for, bank):
    events = [{"account": "a", "number": 1}] * 2
    strict = harness_for(book, INBOX, events=events)
    strict.run()
    assert [letter.reason for letter in strict.dead_letters] == ["invalid"] * 2
    idempotency = {"strategy": "inbox", "identifyByOrigin": True}
    lenient = harness_for(book, INBOX | {"idempotency": idempotency}, events=events)
    lenient.run()
    lenient.redeliver()
    assert (bank.entries(), lenient.duplicates) == ([1, 1], 2)


def test_any_id_can_be_claimed_and_none_is_confused_with_another(harness_for, bank):
    ids = ["\0", "\0\0", "é", "e", "x" * 100_000, "x" * 100_001, "'; --", '"\\', "%s", 7]
    harness = harness_for(book, INBOX, events=[event(n, eventId=id_) for n, id_ in enumerate(ids)])
    harness.run()
    harness.redeliver()
    assert (bank.entries(), harness.duplicates) == (list(range(len(ids))), len(ids))


def test_claims_are_pruned_by_age_and_only_this_consumers(harness_for, bank):
    harness = harness_for(book, INBOX, events=MANY)
    harness.run()
    bank.query("INSERT INTO towpath_inbox VALUES ('another', 'id:a1')")
    bank.query(
        "UPDATE towpath_inbox SET claimed_at = now() - interval '36 days' WHERE event < 'id:a2'"
    )
    harness.restart()
    harness.run()
    assert bank.count("towpath_inbox") == 1 + 100 - len([0, 1, *range(10, 20)])


def test_without_a_database_effect_ctx_db_says_what_to_set(harness_for):
    harness = harness_for(lambda event, ctx: ctx.db.execute(BOOK), {}, events=[event(1)])
    harness.run()
    assert "effect: database" in str(harness.dead_letters[0].error)
