from datetime import timedelta
from unittest.mock import patch

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from controlplane.alerts.models import Alert
from controlplane.audit.models import AuditEvent
from controlplane.errors import Conflict
from dlq.models import Replay
from dlq.replay import pacing, running, verdicts
from dlq.replay.approval import ReplaySubject
from dlq.replay.sending import Sender
from tests.controlplane.world import errors
from tests.dlq.replay.asking import approve, asked
from tests.dlq.replay.underway import (
    begin,
    fail,
    letter_states,
    managed,
    numbers,
    observed,
    received,
    step,
    step_until,
    tally,
    tell,
)


@pytest.fixture
def replay(kafka_world):
    """Twenty records, of which a canary of two is sent."""
    consumer = managed(kafka_world)
    fail(consumer, numbers(20))
    return step(begin(kafka_world, consumer, canary=2))


@pytest.fixture
def a_batch_a_step(monkeypatch):
    monkeypatch.setattr(pacing, "BATCH_RECORDS", 5)
    monkeypatch.setattr("dlq.replay.steps.STEP_SECONDS", 0)


def fall_silent(replay):
    replay.stirred_at -= verdicts.PATIENCE + timedelta(minutes=1)
    replay.save(update_fields=["stirred_at"])


def firing():
    return [alert.summary for alert in Alert.objects.filter(resolved_at=None)]


def test_the_rest_goes_only_once_the_whole_canary_is_answered(replay, kafka_world, kafka):
    tell(kafka_world, replay, applied=[0])
    shown = running.progress(step(replay))
    assert (shown.phase, shown.tallies) == ("canary", {"applied": 1, "sent": 1, "not-sent": 18})
    assert shown.sentence == "It waits for the consumer to report on its canary of 2 records."
    assert received(kafka, replay) == numbers(2)

    tell(kafka_world, replay, duplicate=[1])
    step_until(replay, "sent")
    assert received(kafka, replay) == numbers(20)


@pytest.mark.parametrize(
    ("told", "why"),
    [
        ({"applied": [0], "failed": [1]}, "Its canary failed again: 1 of 2 records."),
        ({"stale": [0, 1]}, "Nothing of its canary was applied: 2 stale."),
        ({"applied": [0]}, "Its canary is unconfirmed: 1 of 2 records got no outcome."),
    ],
)
def test_a_canary_that_did_not_succeed_halts_and_alerts(replay, kafka_world, kafka, told, why):
    tell(kafka_world, replay, **told)
    fall_silent(step(replay))
    assert (step(replay).state, replay.why, firing()) == ("halted", why, [why])
    assert received(kafka, step(replay)) == numbers(2)


def test_resuming_a_halted_replay_is_audited_and_runs_a_new_canary(replay, kafka_world, kafka):
    tell(kafka_world, replay, failed=[0, 1])
    step_until(replay, "halted")
    with pytest.raises(PermissionDenied):
        running.resume(actor=kafka_world.viewer, replay=replay, reason="Go")
    with pytest.raises(ValidationError):
        running.resume(actor=kafka_world.owner, replay=replay, reason=" ")
    running.resume(actor=kafka_world.owner, replay=replay, reason="Deployed the fix")

    event = AuditEvent.objects.get(action="replay.resumed")
    assert (event.actor, event.reason, firing()) == ("owner", "Deployed the fix", [])
    assert received(kafka, step(step(replay))) == numbers(4)
    tell(kafka_world, replay, applied=[2, 3])
    step_until(replay, "sent")


def test_failures_after_the_canary_halt_it(replay, kafka_world, a_batch_a_step):
    tell(kafka_world, replay, applied=[0, 1])
    assert step(replay).sent == 7
    shown = kafka_world.api(kafka_world.viewer).get(f"/api/v1/replays/{replay.pk}/").json()
    assert shown["progress"]["seconds_left"] > 0
    tell(kafka_world, replay, failed=[2, 3])
    assert step(replay).sent == 12
    tell(kafka_world, replay, failed=[4])
    assert (step(replay).state, replay.sent) == ("halted", 12)
    assert firing() == ["Records are failing again: 3 of the 12 sent so far."]


def test_a_pause_holds_from_the_next_batch(replay, kafka_world, kafka, monkeypatch):
    monkeypatch.setattr(pacing, "BATCH_RECORDS", 5)
    person, send = {"actor": kafka_world.on_call, "reason": "Look"}, Sender.send

    def pause_meanwhile(*arguments):
        running.pause(replay=replay, **person)
        send(*arguments)

    tell(kafka_world, replay, applied=[0, 1])
    with patch.object(Sender, "send", pause_meanwhile):
        step(replay)
    assert (step(replay).state, received(kafka, replay)) == ("paused", numbers(7))

    running.resume(replay=replay, **person)
    step_until(replay, "sent")
    with pytest.raises(Conflict):
        running.cancel(replay=replay, **person)


def test_an_approval_that_expired_before_the_start_sends_nothing(kafka_world, kafka, monkeypatch):
    monkeypatch.setattr(ReplaySubject, "time_to_start", timedelta(microseconds=1))
    consumer = managed(kafka_world)
    fail(consumer, numbers(2))
    replay = step(begin(kafka_world, consumer))
    assert (replay.state, letter_states(replay)) == ("cancelled", ["open", "open"])
    assert "approval expired" in replay.why
    assert received(kafka, replay) == []


def test_a_target_that_is_no_longer_the_consumers_halts_it(kafka_world, kafka):
    consumer = observed(kafka_world, kafka)
    fail(consumer, numbers(2))
    replay = begin(kafka_world, consumer)
    kafka_world.approve(kafka_world.revise(consumer, topics=[kafka.create_topic()]))
    assert (step(replay).state, received(kafka, replay)) == ("halted", [])
    assert "no longer" in running.refusal(kafka_world.owner, replay, "resume")


def test_silence_is_unconfirmed_and_a_late_report_still_counts(replay, kafka_world):
    fall_silent(replay)
    assert tally(step(replay)) == {"unconfirmed": 2, "not-sent": 18}
    assert letter_states(replay)[:2] == ["open", "open"]

    tell(kafka_world, replay, applied=[0])
    again = begin(kafka_world, replay.consumer)
    tell(kafka_world, replay, applied=[1])
    assert (again.total, tally(replay)) == (1, {"applied": 2, "not-sent": 18})
    assert letter_states(replay)[:2] == ["resolved", "in-replay"]


def test_a_late_success_voids_a_waiting_plan_that_would_repeat_it(replay, kafka_world):
    fall_silent(replay)
    again = asked(kafka_world, step(replay).consumer)
    tell(kafka_world, replay, applied=[0])
    assert "digest differs" in errors(approve(kafka_world, again))[None]
    assert letter_states(again) == ["resolved", "in-replay"]


def test_a_record_that_is_reported_late_as_parked_and_then_applied_is_resolved(replay, kafka_world):
    fall_silent(replay)
    tell(kafka_world, step(replay), parked=[0])
    tell(kafka_world, replay, applied=[0])
    assert letter_states(replay)[:2] == ["resolved", "open"]


def test_a_parked_record_of_which_no_more_is_heard_is_open_after_a_day(kafka_world):
    fail(consumer := managed(kafka_world), numbers(2))
    replay = step(begin(kafka_world, consumer))
    tell(kafka_world, replay, applied=[0], parked=[1])
    step_until(replay, "finished")
    fall_silent(replay)
    assert tally(step(replay)) == {"applied": 1, "parked": 1}
    Replay.objects.update(stirred_at=timezone.now() - verdicts.PARKED_FOR)
    assert tally(step(replay)) == {"applied": 1, "unconfirmed": 1}
    assert letter_states(replay) == ["resolved", "open"]
    assert replay.job.finished_at


def test_only_the_runtimes_first_final_word_on_a_sent_record_counts(kafka_world):
    world, consumer = kafka_world, managed(kafka_world)
    fail(consumer, numbers(5))
    replay = begin(world, consumer)
    tell(world, replay, applied=[0])
    step_until(replay, "sent")
    tell(world, replay, reporter=world.approved(), applied=[0])
    assert tally(replay) == {"sent": 5}

    tell(world, replay, applied=[0], failed=[1], stale=[2], parked=[3, 0])
    assert letter_states(replay) == ["resolved", "failed-again", "open", "in-replay", "in-replay"]
    tell(world, replay, duplicate=range(9))
    assert tally(replay) == {"applied": 1, "failed": 1, "stale": 1, "duplicate": 2}
    assert step(replay).state == "finished"
    assert replay.job.finished_at


def test_the_rate_holds_over_a_long_run_of_late_steps(world):
    now = start = timezone.now()
    replay = Replay(consumer=world.approved(), total=10_000, rate=40, canary_from=None)
    while replay.sent < replay.total:
        pace = pacing.pace(replay, now)
        replay.paced_to = pace.spent_to(replay, now, pace.records)
        replay.sent += pace.records
        replay.counts = {"applied": replay.sent}
        assert replay.sent <= 40 * ((now - start).total_seconds() + 1)
        now += (pace.wait or timedelta()) + timedelta(seconds=0.3)
    assert (now - start).total_seconds() == pytest.approx(250, abs=2)


def test_it_slows_as_lag_grows_and_waits_while_outcomes_are_behind(world):
    consumer = world.approved()
    replay = Replay(consumer=consumer, total=10_000, rate=100, canary_from=None, lag_before=500)

    def pace_at(lag):
        consumer.group.lag, consumer.group.sampled_at = lag, timezone.now()
        return pacing.pace(replay, timezone.now())

    assert [pace_at(lag).rate for lag in (1000, 1625, 90_000)] == [100, 50, 10]
    assert "lag has grown by 1,125" in pace_at(1625).sentence
    replay.sent = 1500
    assert pace_at(0) == (
        0,
        0,
        "It waits for the consumer, which is 1,500 records behind it.",
        None,
    )
