"""What a replay's outcomes so far mean for it: go on, halt, or finish."""

from collections import Counter
from datetime import datetime, timedelta

from django.utils import timezone

from controlplane.wording import count, span
from dlq.models import Replay
from dlq.replay import outcomes, pacing, targets
from dlq.replay.outcomes import Outcome
from dlq.replay.transitions import halt, move

State = Replay.State

PATIENCE = timedelta(minutes=10)
"""Beyond the consumer's retries. After so long with no news, what is awaited is unconfirmed."""
PARKED_FOR = timedelta(days=1)
"""The same for a parked record, whose next outcome may have been lost with its instance."""


def judge(replay: Replay) -> None:
    """The last step of a `locked` transaction."""
    _give_up_on_parked(replay)
    unconfirmed = _give_up_waiting(replay)
    if replay.state == State.SENDING:
        _judge_sending(replay, unconfirmed)
    elif replay.state in (State.SENT, State.CANCELLED) and not replay.finished_at:
        _finish_if_known(replay)


def parked_until(replay: Replay) -> datetime | None:
    if replay.stirred_at and replay.counts.get(Outcome.PARKED):
        return replay.stirred_at + PARKED_FOR
    return None


def _give_up_on_parked(replay: Replay) -> None:
    """Sending one again is safe: its key's sequence number applies it once."""
    if (until := parked_until(replay)) and until <= timezone.now():
        outcomes.settle(replay, replay.items.filter(outcome=Outcome.PARKED), Outcome.UNCONFIRMED)
        outcomes.keep(replay)


def _patience(replay: Replay) -> timedelta:
    definition = replay.consumer.definition
    if definition.is_managed:
        return PATIENCE + timedelta(milliseconds=definition.error_handling.waits_ms)
    return PATIENCE + timedelta(seconds=definition.retry_horizon_seconds)


def _give_up_waiting(replay: Replay) -> int:
    if not (outcomes.awaited(replay) and replay.stirred_at):
        return 0
    if timezone.now() < replay.stirred_at + _patience(replay):
        return 0
    sent = replay.items.filter(number__lt=replay.sent, outcome="")
    unconfirmed = outcomes.settle(replay, sent, Outcome.UNCONFIRMED)
    outcomes.keep(replay)
    return unconfirmed


def _judge_sending(replay: Replay, unconfirmed: int) -> None:
    if replay.sent >= replay.total:
        move(replay, State.SENT, "sent")
    elif not replay.started_at and (refusal := replay.approval.start_refusal()):
        move(replay, State.CANCELLING, "expired", refusal)
    elif problem := target_obstacle(replay):
        halt(replay, problem)
    elif replay.canary_from is not None:
        _judge_canary(replay, replay.canary_from)
    elif unconfirmed:
        silence = span(_patience(replay).total_seconds())
        halt(replay, f"Nothing was heard of {count(unconfirmed, 'sent record')} for {silence}.")
    elif replay.strikes >= outcomes.STRIKES:
        failed = replay.counts[Outcome.FAILED]
        halt(replay, f"Records are failing again: {failed:,} of the {replay.sent:,} sent so far.")


def target_obstacle(replay: Replay) -> str | None:
    return targets.refusal(replay.consumer, targets.Target(replay.target, replay.to_origin))


def _judge_canary(replay: Replay, first: int) -> None:
    """A stale, skipped or parked record proves nothing either way."""
    end = pacing.canary_end(replay)
    items = replay.items.filter(number__gte=first, number__lt=end)
    found = Counter(items.values_list("outcome", flat=True))
    records = count(end - first, "record")
    if failed := found[Outcome.FAILED]:
        halt(replay, f"Its canary failed again: {failed:,} of {records}.")
    elif unconfirmed := found[Outcome.UNCONFIRMED]:
        halt(replay, f"Its canary is unconfirmed: {unconfirmed:,} of {records} got no outcome.")
    elif found[""] or replay.sent < end:
        return
    elif found.keys() & outcomes.SUCCESSES:
        replay.canary_from, replay.strikes, replay.lag_before = None, 0, pacing.lag_of(replay)
        replay.save(update_fields=["canary_from", "strikes", "lag_before"])
    elif found.keys() <= set(outcomes.LEFT_OUT):
        replay.canary_from = end
        replay.save(update_fields=["canary_from"])
    else:
        fates = ", ".join(f"{n:,} {Outcome(each).label.lower()}" for each, n in found.items())
        halt(replay, f"Nothing of its canary was applied: {fates}.")


def _finish_if_known(replay: Replay) -> None:
    if outcomes.awaited(replay):
        return
    replay.finished_at = timezone.now()
    replay.save(update_fields=["finished_at"])
    if replay.state == State.SENT:
        move(replay, State.FINISHED, "finished")
