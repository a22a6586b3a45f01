"""What became of replayed records, from the handler to the report."""

import json
import random

import msgspec
import pytest

from tests.support import until
from tests.towpath.bank import book, event, ordered
from tests.towpath.runtime.rig import stamp_of
from towpath import Reject
from towpath.runtime.outcomes import Outcomes
from towpath.server import Server
from towpath.wire.headers import Stamp
from towpath.wire.report import MOST_OUTCOMES, Report


def replay(rig, events):
    """Each is given under its item's number."""
    origin = {"origin_topic": rig.topic, "origin_partition": 0, "replay": 1}
    records = (
        {
            "key": "a",
            "value": json.dumps(value),
            "headers": Stamp(**origin, origin_offset=item, replay_item=item).as_headers(),
        }
        for item, value in events.items()
    )
    rig.kafka.produce(rig.definition.replay_topic, records)


def test_outcomes_in_any_order_are_each_told_once_in_reports_of_bounded_size():
    chance, outcomes = random.Random(1), Outcomes()
    fates = {item: chance.choice(["applied", "failed"]) for item in range(100_000)}
    for item in chance.sample(list(fates), len(fates)):
        outcomes.add(7, item, fates[item])
    heard = []
    while told := outcomes.oldest():
        items = [(item, part.outcome) for part in told for item in part.items]
        assert len(items) <= MOST_OUTCOMES
        heard += items
        outcomes.forget(told)
    assert sorted(heard) == list(fates.items())


def test_an_outcome_that_comes_while_a_report_is_on_its_way_is_kept():
    outcomes = Outcomes()
    outcomes.add(7, 1, "applied")
    sent = outcomes.oldest()
    outcomes.add(7, 2, "applied")
    outcomes.forget(sent)
    assert [told.items for told in outcomes.oldest()] == [[2]]


def test_a_report_of_too_many_outcomes_is_refused():
    moment = "2027-01-01T00:00:00Z"
    report = {"consumer": "c", "instance": "i", "sequence": 1, "state": "running", "revision": 1}
    report |= {"sentAt": moment, "startedAt": moment, "controlVersion": 1}
    report["outcomes"] = [{"replay": 1, "outcome": "applied", "runs": [[0, 2**62]]}]
    with pytest.raises(msgspec.ValidationError, match="at most 10,000"):
        msgspec.convert(report, Report)


def test_outcomes_outlast_an_outage_of_the_control_plane_and_a_stop(rig, control_plane):
    rig.define()
    rig.approve()
    replay(rig, {item: {} for item in range(100_000)})
    rig.consumer.on(lambda event, ctx: None)
    control_plane.refusing = True
    instance = rig.start(server=Server(control_plane.url, "token"))
    until(lambda: instance.count("records_processed") == 100_000)
    instance.stop()
    until(lambda: sum(report.state == "stopped" for report in control_plane.refused) > 3)
    control_plane.refusing = False
    instance.shut_down()
    told = [part for report in control_plane.reports for part in report.outcomes]
    assert sorted(item for part in told for item in part.items) == list(range(100_000))


def test_one_that_fails_again_carries_its_replay_through_retries_to_its_dead_letter(rig):
    rig.define(errorHandling={"retryStrategy": "retry-topics"})
    rig.approve()
    replay(rig, {5: 0, 6: 1})
    rig.consumer.on(lambda n, ctx: 1 / n)
    instance = rig.start()
    until(lambda: instance.outcomes() == {"failed": [5], "applied": [6]})
    (stamp,) = map(stamp_of, rig.dead_letters())
    assert (stamp.replay, stamp.replay_item, stamp.attempts) == (1, 5, 3)


@pytest.fixture
def parked_key(bank_rig):
    """An instance at which event 2 of a key is a dead letter, and 3 waits for it."""
    rig, broken = bank_rig, {2}
    rig.define(**ordered())
    rig.approve()
    rig.send(map(event, (1, 2, 3)), key=lambda event: "a")

    @rig.consumer.on
    def handle(event, ctx):
        if event["number"] in broken or event.get("bad"):
            raise Reject
        book(event, ctx)

    instance = rig.start()
    until(lambda: instance.problem("gap") and rig.committed() == 3)
    broken.clear()
    return instance


def test_replaying_the_missing_event_releases_the_key_and_the_replays_parked_behind_it(
    parked_key, bank_rig, bank
):
    replay(bank_rig, {4: event(4), 5: event(5, bad=True)})
    until(lambda: parked_key.outcomes() == {"parked": [4, 5]})
    replay(bank_rig, {2: event(2)})
    until(lambda: parked_key.outcomes() == {"parked": [4, 5], "applied": [2, 4], "failed": [5]})
    assert (bank.entries(), parked_key.problem("gap")) == ([1, 2, 3, 4], None)
    assert stamp_of(bank_rig.dead_letters()[-1]).replay_item == 5


def test_a_parked_replay_whose_number_another_copy_takes_is_a_duplicate(parked_key, bank_rig, bank):
    replay(bank_rig, {10: event(3)})
    until(lambda: parked_key.outcomes() == {"parked": [10]})
    replay(bank_rig, {11: event(3)})
    until(lambda: parked_key.outcomes() == {"parked": [10, 11], "duplicate": [10]})
    # Whether the parked copy or this one gets the turn, the replay hears of its end.
    bank_rig.send([event(9, "other")] * 50 + [event(2), event(3)], key=lambda e: e["account"])
    until(lambda: sum(11 in items for items in parked_key.outcomes().values()) == 2)
    assert (bank.entries(), bank.count("towpath_parked")) == ([1, 2, 3], 0)
