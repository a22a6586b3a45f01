"""What became of replayed records. Only the runtime's word counts: sent is not succeeded."""

from collections import defaultdict

from django.db.models import Count

from consumers.models import Consumer
from controlplane.audit import chain
from dlq import states
from dlq.models import DeadLetter, Replay, ReplayItem
from towpath.wire.report import Outcome, Report

_LEADS_TO: dict[Outcome, DeadLetter.State] = {
    "applied": DeadLetter.State.RESOLVED,
    "duplicate": DeadLetter.State.RESOLVED,
    "failed": DeadLetter.State.FAILED_AGAIN,
    "parked": DeadLetter.State.IN_REPLAY,
    # The effect did not happen, so someone must still decide.
    "stale": DeadLetter.State.OPEN,
    "skipped": DeadLetter.State.OPEN,
}


def record_outcomes(consumer: Consumer, report: Report) -> None:
    """Runs in the report's transaction. An item's first final outcome stands."""
    if not report.outcomes:
        return
    consumer = consumer.locked()
    replays = Replay.objects.filter(
        consumer=consumer,
        pk__in={reported.replay for reported in report.outcomes},
        state__in=[Replay.State.SENDING, Replay.State.SENT],
    ).in_bulk()
    numbers = defaultdict(list)
    for reported in report.outcomes:
        if replay := replays.get(reported.replay):
            numbers[replay.pk, reported.outcome] += [n for n in reported.items if n < replay.total]
    for (replay_id, outcome), found in numbers.items():
        items = ReplayItem.objects.filter(replay=replay_id, number__in=found, is_live=True)
        state = _LEADS_TO[outcome]
        letters = DeadLetter.objects.filter(pk__in=items.values("dead_letter"))
        states.move(consumer, letters, DeadLetter.State.IN_REPLAY, state)
        items.update(outcome=outcome, is_live=state == DeadLetter.State.IN_REPLAY)
    for replay in replays.values():
        finish_if_confirmed(replay)


def finish_if_confirmed(replay: Replay) -> None:
    """The caller holds the consumer's lock."""
    if replay.items.filter(is_live=True).exists():
        return
    sent = Replay.objects.filter(pk=replay.pk, state=Replay.State.SENT)
    if sent.update(state=Replay.State.FINISHED):
        consumer, details = replay.consumer.name, tallies([replay])[replay.pk]
        chain.append(None, "replay.finished", replay, consumer=consumer, details=details)


def tallies(replays: list[Replay]) -> dict[int, dict[str, int]]:
    """For each replay, how many records met each fate."""
    found: dict[int, dict[str, int]] = {replay.pk: {} for replay in replays}
    reported = ReplayItem.objects.filter(replay__in=replays).exclude(outcome="")
    counted = reported.values_list("replay", "outcome").annotate(Count("pk")).order_by("outcome")
    for replay_id, outcome, number in counted:
        found[replay_id][outcome] = number
    for replay in replays:
        known = sum(found[replay.pk].values())
        sent = max(replay.sent, known)
        rest = {"unconfirmed": sent - known, "not-sent": replay.total - sent}
        found[replay.pk] |= {fate: number for fate, number in rest.items() if number}
    return found
