"""A replay's job. Each step is short, and gives the worker back in place of waiting."""

import time
from datetime import timedelta
from itertools import takewhile

from django.db.models.functions import Coalesce, Greatest, Now
from django.utils import timezone

from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from dlq.models import Replay
from dlq.replay import holding, observed, outcomes, outgoing, pacing, verdicts
from dlq.replay.outcomes import Outcome
from dlq.replay.sending import Cursor, Refused, Sender, sender_for
from dlq.replay.transitions import halt, locked, move

State = Replay.State

STEP_SECONDS = 3
_SOONEST, _LATEST = timedelta(seconds=0.25), timedelta(seconds=5)
_LATE_NEWS_FOR, _LATE_NEWS_EVERY = timedelta(days=7), timedelta(minutes=1)
_RESTORED = (
    "Kafka has more of it than the database knew of, as after a restore. Nothing will be sent "
    "twice, but outcomes from that time may be lost."
)


def run_job(lease: Lease) -> bool | timedelta:
    replay = Replay.objects.select_related("consumer").get(pk=lease.job.subject_id)
    if not replay.consumer.definition.is_managed and replay.state != State.CANCELLING:
        observed.follow(replay, lease)
    _judge(replay, lease)
    if replay.state == State.CANCELLING:
        _cancel(replay, lease)
    elif replay.offered > replay.sent or _pace(replay).records:
        with sender_for(replay, lease) as sender:
            _catch_up(replay, lease, sender.take_over())
            _send(replay, lease, sender)
    else:
        return _next_step(replay)
    _judge(replay, lease)
    return _next_step(replay)


def _judge(replay: Replay, lease: Lease) -> None:
    with locked(replay, lease):
        verdicts.judge(replay)


def _pace(replay: Replay) -> pacing.Pace:
    is_failing = replay.canary_from is None and replay.strikes >= outcomes.STRIKES
    if replay.state != State.SENDING or is_failing:
        return pacing.Pace(0, 0)
    return pacing.pace(replay, timezone.now())


def _next_step(replay: Replay) -> bool | timedelta:
    now = timezone.now()
    if replay.finished_at:
        if until := verdicts.parked_until(replay):
            return max(until - now, _SOONEST)
        is_watched = not replay.consumer.definition.is_managed
        may_come = is_watched and replay.counts.get(Outcome.UNCONFIRMED)
        return _LATE_NEWS_EVERY if may_come and now < replay.finished_at + _LATE_NEWS_FOR else True
    pace = _pace(replay)
    if pace.records or replay.state == State.CANCELLING:
        return False
    quiet_for = now - (replay.stirred_at or replay.approval.requested_at)
    return pace.wait or min(max(quiet_for / 4, _SOONEST), _LATEST)


def _catch_up(replay: Replay, lease: Lease, cursor: Cursor) -> None:
    """Makes the database agree with Kafka."""
    if cursor == (replay.sent, False) and replay.sent == replay.offered:
        return
    with locked(replay, lease):
        was_restored = cursor.sent > replay.offered
        _set_cursor(replay, cursor.sent)
        if replay.state == State.CANCELLING:
            return
        if cursor.is_cancelled:
            why = "It had been cancelled before the database was restored."
            move(replay, State.CANCELLING, "found-cancelled", why)
        elif was_restored and replay.state == State.SENDING and replay.sent < replay.total:
            halt(replay, _RESTORED)


def _set_cursor(replay: Replay, sent: int) -> None:
    if sent > replay.sent:
        replay.stirred_at = timezone.now()
        replay.started_at = replay.started_at or replay.stirred_at
    replay.sent = replay.offered = sent
    if replay.canary_from is not None:
        replay.canary_from = min(replay.canary_from, sent)
    replay.save(update_fields=["sent", "offered", "canary_from", "stirred_at", "started_at"])


def _send(replay: Replay, lease: Lease, sender: Sender) -> None:
    is_past_canary = replay.state == State.SENDING and replay.canary_from is None
    if is_past_canary and not replay.consumer.definition.is_managed:
        observed.require_sight(replay.consumer)
    deadline = time.monotonic() + STEP_SECONDS
    while (pace := _pace(replay)).records:
        _send_batch(replay, lease, sender, pace)
        replay.refresh_from_db(
            fields=["state", "sent", "counts", "consumed", "strikes", "paced_to", "canary_from"]
        )
        if time.monotonic() >= deadline:
            return


def _send_batch(replay: Replay, lease: Lease, sender: Sender, pace: pacing.Pace) -> None:
    first, now = replay.sent, timezone.now()
    _hold_back(replay, lease, first + pace.records)
    records, end = outgoing.read(replay, first, pace.records)
    length = len(list(takewhile(lambda record: not sender.is_doubtful(record), records))) or 1
    if records[length:]:
        records, end = records[:length], records[length].number
    lease.renew()
    row = Replay.objects.filter(pk=replay.pk)
    paced_to = pace.spent_to(replay, now, end - first)
    if not row.filter(state=State.SENDING).update(
        offered=Greatest("offered", end), paced_to=paced_to
    ):
        return
    try:
        sender.send(records, end)
    except Refused:
        with locked(replay, lease):
            outcomes.settle(replay, replay.items.filter(number=records[0].number), Outcome.REFUSED)
            outcomes.keep(replay)
    else:
        _checkpoint(replay, end)


def _checkpoint(replay: Replay, sent: int) -> None:
    Replay.objects.filter(pk=replay.pk).update(
        sent=Greatest("sent", sent), stirred_at=Now(), started_at=Coalesce("started_at", Now())
    )


def _hold_back(replay: Replay, lease: Lease, end: int) -> None:
    """Sending a key's later records without the one that Kafka refused would break its order."""
    if not replay.counts.get(Outcome.REFUSED):
        return
    with locked(replay, lease):
        keys = replay.items.filter(outcome=Outcome.REFUSED).values("dead_letter__key_hash")
        later = replay.items.filter(
            number__gte=replay.sent, number__lt=end, dead_letter__key_hash__in=keys
        )
        if outcomes.settle(replay, later, Outcome.HELD_BACK):
            outcomes.keep(replay)


def _cancel(replay: Replay, lease: Lease) -> None:
    try:
        with sender_for(replay, lease) as sender:
            sent = sender.take_over().sent
            sender.mark_cancelled(sent)
    except Conflict:
        # Kafka cannot be asked, so whatever may have been sent counts as sent.
        sent = replay.offered
    with locked(replay, lease):
        _set_cursor(replay, sent)
        holding.follow(replay)
        move(replay, State.CANCELLED, "stopped", replay.why)
