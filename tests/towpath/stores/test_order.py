"""Sequence numbers, gaps and parking, through the real pipeline on real PostgreSQL."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.towpath.bank import book, event, ordered
from towpath import Consumer, Reject, Unavailable
from towpath.testing import Harness


def events(*numbers):
    return [event(number) for number in numbers]


def failing_on(numbers):
    def handle(event, ctx):
        book(event, ctx)
        if event["number"] in numbers:
            raise Reject

    return handle


def test_stale_events_are_skipped_and_the_first_number_seen_is_the_baseline(harness_for, bank):
    definition = ordered() | {"idempotency": {"strategy": "version"}}
    harness = harness_for(book, definition, events=events(41, 42, 40, 42, 43))
    harness.run()
    assert (bank.entries(), harness.count("stale"), harness.problems) == ([41, 42, 43], 2, [])


def test_keys_in_order_a_gap_parks_its_key_durably_while_others_flow(harness_for, bank):
    harness = harness_for(book, ordered(), events=[*events(1, 4, 3), event(1, "b")])
    harness.run()
    harness.restart()
    harness.run()
    assert (bank.entries(), bank.entries("b"), harness.committed()) == ([1], [1], 4)
    (gap,) = harness.problems
    assert (gap.kind, gap.offset, "expects number 2" in gap.summary) == ("gap", 2, True)
    harness.send(event(2), key="a")
    harness.run()
    assert (bank.entries(), harness.problems, bank.count("towpath_parked")) == ([1, 2, 3, 4], [], 0)


def test_byte_for_byte_a_parked_record_comes_back_with_its_context(harness_for):
    seen = []

    def handle(event, ctx):
        seen.append((ctx.key, ctx.topic, ctx.partition, ctx.offset, list(ctx.headers)))

    harness = harness_for(handle, ordered(firstSequence=1))
    headers = [("h", b"\xff"), ("h", None)]
    harness.send(event(2), key=b"\x00\xff", headers=headers, partition=3)
    harness.send(event(1), key=b"\x00\xff", partition=3)
    harness.run()
    assert seen[1] == (b"\x00\xff", "t", 3, 0, headers)


@pytest.mark.parametrize("failing", [1, 2])
def test_keys_in_order_a_dead_letter_parks_its_key_until_it_is_replayed(harness_for, bank, failing):
    broken = {failing}
    harness = harness_for(failing_on(broken), ordered(), events=events(1, 2, 3, 4))
    harness.run()
    assert bank.entries() == list(range(1, failing))
    broken.clear()
    harness.replay(harness.dead_letters[0])
    assert bank.entries() == [1, 2, 3, 4]


def test_a_first_event_that_cannot_be_decoded_is_still_the_baseline(harness_for, bank):
    def handle(event: dict[str, str | int], ctx):
        book(event, ctx)

    harness = harness_for(handle, ordered(), events=[event(1, wrong=[]), event(2)])
    harness.run()
    assert (bank.entries(), harness.count("parked")) == ([], 1)


def test_a_parked_record_that_fails_is_dead_lettered_once_and_the_rest_wait(harness_for, bank):
    broken = {3}
    harness = harness_for(failing_on(broken), ordered(), events=events(1, 3, 4, 2))
    harness.run()
    harness.restart()
    harness.run()
    (letter,) = harness.dead_letters
    assert (bank.entries(), letter.origin.origin_offset) == ([1, 2], 1)
    broken.clear()
    harness.replay(letter)
    assert bank.entries() == [1, 2, 3, 4]


def test_skipping_a_gap_releases_the_key_up_to_the_next_one(harness_for, bank):
    harness = harness_for(book, ordered(), events=events(1, 3, 4, 6))
    harness.run()
    harness.skip(harness.problems[0])
    assert bank.entries() == [1, 3, 4]
    assert "expects number 5" in harness.problems[0].summary
    harness.send(event(2), key="a")
    harness.run()
    assert (bank.entries(), harness.count("stale")) == ([1, 3, 4], 1)


def test_ignored_event_types_still_advance_the_sequence(bank):
    consumer = Consumer("ledger")
    consumer.on("booked")(book)
    definition = ordered() | {"topic": "t", "payload": {"unknownTypes": "skip"}}
    with Harness(consumer, definition, database_url=bank.url) as harness:
        for number, kind in [(1, "booked"), (3, "noted"), (4, "booked"), (2, "noted")]:
            harness.send(event(number, eventType=kind), key="a")
        harness.run()
        assert (bank.entries(), bank.count("towpath_parked")) == ([1, 4], 0)


def test_full_parking_holds_the_source_and_alerts_but_lets_a_replay_through(harness_for, bank):
    broken = {2}
    sent = [*events(1, 2, 3, 4, 5, 6), event(1, "b")]
    harness = harness_for(failing_on(broken), ordered(maxParked=2), events=sent)
    harness.run(seconds=3)
    assert (bank.count("towpath_parked"), harness.committed()) == (2, 4)
    assert any("2 records are parked" in problem.summary for problem in harness.problems)
    broken.clear()
    harness.replay(harness.dead_letters[0])
    assert (bank.entries(), bank.entries("b"), harness.problems) == ([1, 2, 3, 4, 5, 6], [1], [])


@pytest.mark.parametrize("way_out", ["replay", "skip"])
def test_the_stop_policy_holds_the_partition_until_the_gap_is_filled_or_skipped(
    harness_for, bank, way_out
):
    broken = {2}
    definition = ordered(gapPolicy="stop-partition")
    harness = harness_for(failing_on(broken), definition, events=events(1, 2, 3))
    harness.run(seconds=3)
    harness.send(event(1, "b"), key="b")
    harness.run(seconds=3)
    (stop,) = harness.problems
    assert (stop.kind, stop.offset, harness.committed(), bank.entries("b")) == ("stopped", 2, 2, [])
    broken.clear()
    harness.replay(harness.dead_letters[0]) if way_out == "replay" else harness.skip(stop)
    assert bank.entries() == ([1, 2, 3] if way_out == "replay" else [1, 3])
    assert (harness.committed(), harness.problems) == (4, [])


def test_a_replay_that_comes_early_does_not_stop_the_replay_that_it_waits_for(harness_for, bank):
    def handle(event: dict[str, str | int], ctx):
        failing_on(broken)(event, ctx)

    broken = {2}
    sent = [*events(1, 2), event(3, wrong=[])]
    harness = harness_for(handle, ordered(gapPolicy="stop-partition"), events=sent)
    harness.run()
    broken.clear()
    second, third = harness.dead_letters
    harness.replay(third._replace(value=json.dumps(event(3)).encode()))
    harness.replay(second)
    assert (bank.entries(), harness.problems) == ([1, 2, 3], [])


@pytest.mark.parametrize("policy", ["park-key-and-alert", "stop-partition"])
@pytest.mark.parametrize("error", [Unavailable, ValueError])
def test_an_outage_is_not_poison_for_the_record_behind_a_skipped_gap(
    harness_for, bank, policy, error
):
    errors = [error, error]

    def handle(event, ctx):
        if event["number"] == 3 and errors:
            raise errors.pop()
        book(event, ctx)

    harness = harness_for(handle, ordered(gapPolicy=policy), events=events(1, 3))
    harness.run(seconds=1)
    harness.skip(harness.problems[0])
    assert (bank.entries(), harness.dead_letters) == ([1, 3], [])


def test_a_record_that_stops_after_its_gap_was_skipped_is_dead_lettered(harness_for, bank):
    def handle(events, ctx):
        for each in events:
            failing_on({3})(each, ctx)

    definition = ordered() | {"errorHandling": {"batchPolicy": "stop-at-failure"}}
    harness = harness_for(handle, definition, batch=True, events=events(1, 3))
    harness.run()
    harness.skip(harness.problems[0])
    assert (len(harness.dead_letters), harness.problems) == (1, [])


def test_a_key_that_is_slow_to_drain_does_not_keep_other_keys_parked(harness_for, bank):
    def handle(event, ctx):
        if (event["account"], event["number"]) == ("a", 2):
            raise ValueError
        book(event, ctx)

    sent = [*events(*range(2, 2500), 1), event(2, "b"), event(1, "b")]
    definition = ordered(firstSequence=1) | {"errorHandling": {"backoffMs": 60_000}}
    harness = harness_for(handle, definition, events=sent)
    harness.run(seconds=1)
    assert (bank.entries(), bank.entries("b")) == ([1], [1, 2])


def test_the_continue_policy_goes_on_and_reports(harness_for, bank, caplog):
    harness = harness_for(book, ordered(gapPolicy="continue-and-report"), events=events(1, 3, 2, 4))
    harness.run()
    assert (bank.entries(), harness.count("stale")) == ([1, 3, 4], 1)
    assert "number 3 of its key, which expected 2" in caplog.text


def test_a_record_with_no_key_or_no_number_is_rejected(harness_for):
    harness = harness_for(book, ordered())
    harness.send(event(1))
    harness.send({"eventId": "x"}, key="a")
    harness.run()
    assert [letter.reason for letter in harness.dead_letters] == ["invalid"] * 2


ALL = [(account, number) for account in "ab" for number in range(1, 7)]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    arrivals=st.lists(st.sampled_from(ALL), max_size=6).flatmap(lambda r: st.permutations(ALL + r)),
    batch=st.booleans(),
)
def test_keys_in_order_whatever_the_order_of_arrival(harness_for, bank, arrivals, batch):
    bank.query("TRUNCATE entries")
    handler = (lambda events, ctx: [book(each, ctx) for each in events]) if batch else book
    sent = [event(number, account) for account, number in arrivals]
    harness_for(handler, ordered(firstSequence=1), batch=batch, events=sent).run()
    assert bank.entries("a") == bank.entries("b") == [1, 2, 3, 4, 5, 6]
