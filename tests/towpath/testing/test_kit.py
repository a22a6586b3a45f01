"""The test kit, as a team would use it."""

import uuid

import pytest

from tests.towpath.bank import BOOK, INBOX, book, event, ordered
from towpath import Consumer, Reject, Unavailable
from towpath.errors import SetupError
from towpath.testing import Harness, UnsafeHandler, assert_crash_safe

EVENTS = [event(n) for n in range(1, 5)]


def check_entries(harness, bank):
    return assert_crash_safe(
        harness, observe=bank.entries, reset=lambda: bank.query("TRUNCATE entries")
    )


@pytest.mark.parametrize("strategy", ["blocking", "retry-topics"])
@pytest.mark.parametrize("mode", ["manual", "record", "transactional"])
def test_commits_retries_dead_letters_and_output_need_no_broker_and_no_waiting(strategy, mode):
    consumer = Consumer("mailer")

    @consumer.on()
    def handle(event: int, ctx):
        if event == 2 or (event == 1 and ctx.attempt == 1):
            raise ValueError("flaky")
        ctx.publish("sent", event)

    errors = {"retryStrategy": strategy, "backoffMs": 20_000}
    with Harness(consumer, {"topic": "t", "ackMode": mode, "errorHandling": errors}) as harness:
        for number in range(4):
            harness.send(number)
        harness.run()
        (letter,) = harness.dead_letters
        assert (letter.value, letter.attempts, repr(letter.error)) == (
            b"2",
            3,
            "ValueError('flaky')",
        )
        assert (harness.committed(), harness.retries) == (4, 3)
        assert sorted(record.value for record in harness.published) == [b"0", b"1", b"3"]


def test_an_outage_holds_the_commit_until_the_dependency_is_back(harness_for):
    down = True

    def handle(event, ctx):
        if down:
            raise Unavailable

    harness = harness_for(handle, {}, events=EVENTS)
    harness.run()
    kinds = [problem.kind for problem in harness.problems]
    assert (harness.committed(), kinds) == (0, ["outage", "retrying"])
    down = False
    harness.run()
    assert (harness.committed(), harness.dead_letters) == (4, [])


@pytest.mark.parametrize("style", ["plain", "async", "batch"])
def test_a_handler_behind_the_inbox_is_safe_at_every_point(harness_for, bank, style):
    def plain(event, ctx):
        ctx.publish("booked", event)
        if event["number"] == 4:
            raise Reject
        return book(event, ctx)

    async def on_the_loop(event, ctx):
        await plain(event, ctx)

    def batch(events, ctx):
        for each, record in zip(events, ctx.records, strict=True):
            plain(each, record)

    handler = {"plain": plain, "async": on_the_loop, "batch": batch}[style]
    sent = [event(n) for n in (1, 3, 2, 4)]
    points = check_entries(
        harness_for(handler, ordered(), batch=style == "batch", events=sent), bank
    )
    assert {point.split(" of ")[0].split(",")[0] for point in points} == {
        *("before the handler", "after the handler", "before the offset commit"),
        *("before the database commit", "after the database commit"),
    }


def test_an_effect_with_no_idempotency_is_reported(harness_for, bank):
    with pytest.raises(
        UnsafeHandler, match=r"delivered again, the effect came out as \[1, 2, 3, 4, 1"
    ):
        check_entries(harness_for(book, {"effect": "database"}, events=EVENTS), bank)


def test_a_write_beside_the_inboxs_transaction_is_reported_with_its_point(harness_for, bank):
    harness = harness_for(
        lambda event, ctx: bank.query(BOOK, "a", event["number"]), INBOX, events=EVENTS
    )
    with pytest.raises(UnsafeHandler, match=r"^After a crash after the handler of t\[0\]@0, "):
        check_entries(harness, bank)


def test_the_loss_under_auto_commit_is_reported(harness_for, bank):
    definition = INBOX | {"autoCommit": True, "lossTolerable": True}
    with pytest.raises(UnsafeHandler, match=r"came out as \[\], not \[1, 2, 3, 4\]"):
        check_entries(harness_for(book, definition, events=EVENTS), bank)


def test_an_outside_call_is_safe_with_the_idempotency_key_and_not_with_a_random_one(harness_for):
    charges = {}

    def check(key_of):
        def charge(event, ctx):
            charges.setdefault(key_of(ctx), event["number"])

        harness = harness_for(charge, {"effect": "external"}, events=EVENTS)
        assert_crash_safe(harness, observe=lambda: sorted(charges.values()), reset=charges.clear)

    check(lambda ctx: ctx.idempotency_key)
    with pytest.raises(UnsafeHandler):
        check(lambda ctx: uuid.uuid4())


def test_what_a_start_hook_makes_is_forgotten_in_a_crash():
    consumer, seen, charges = Consumer("charger"), set(), []
    consumer.on_start(lambda: seen.clear())

    @consumer.on()
    def charge(event, ctx):
        if ctx.event_id not in seen:
            seen.add(ctx.event_id)
            charges.append(event["number"])

    with Harness(consumer, {"topic": "t", "effect": "external"}) as harness:
        harness.send(event(1))
        with pytest.raises(UnsafeHandler, match=r"came out as \[1, 1\]"):
            assert_crash_safe(harness, observe=lambda: charges, reset=charges.clear)


def test_a_check_that_could_not_fail_is_refused(harness_for):
    harness = harness_for(book, INBOX, events=EVENTS)
    with pytest.raises(UnsafeHandler, match="change nothing that `observe` sees"):
        assert_crash_safe(harness, observe=list, reset=list)


def test_records_that_never_got_through_are_not_called_safe(harness_for, bank):
    def handle(event, ctx):
        if event["number"] == 4:
            raise Unavailable
        book(event, ctx)

    with pytest.raises(UnsafeHandler, match=r"never settled.*Unavailable"):
        check_entries(harness_for(handle, INBOX, events=EVENTS), bank)


def test_what_happens_after_a_long_backoff_is_checked_too(harness_for, bank):
    def handle(event, ctx):
        if event["number"] < 4:
            book(event, ctx)
        elif ctx.attempt == 1:
            raise ValueError
        else:
            bank.query(BOOK, "a", 4)

    definition = INBOX | {"errorHandling": {"backoffMs": 600_000}}
    with pytest.raises(UnsafeHandler, match=r"came out as \[1, 2, 3, 4, 4\]"):
        check_entries(harness_for(handle, definition, events=EVENTS), bank)


def test_an_observation_that_cannot_be_compared_is_not_blamed_on_the_handler(harness_for):
    with pytest.raises(TypeError, match="plain values"):
        assert_crash_safe(harness_for(book, INBOX, events=EVENTS), observe=object, reset=list)


def test_the_harness_leaves_no_rows_and_never_takes_its_database_from_the_environment(
    bank, monkeypatch
):
    consumer = Consumer("ledger")
    consumer.on(book)
    bank.query("INSERT INTO towpath_inbox VALUES ('ledger', 'id:a1')")
    with Harness(consumer, INBOX | {"topic": "t"}, database_url=bank.url) as harness:
        harness.send(event(1))
        harness.run()
    assert (bank.entries(), bank.count("towpath_inbox")) == ([1], 1)
    monkeypatch.setenv("TOWPATH_DATABASE_URL", bank.url)
    with pytest.raises(SetupError, match="database_url"):
        Harness(consumer, INBOX | {"topic": "t"})
