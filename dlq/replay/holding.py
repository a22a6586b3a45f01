"""Marks a plan's dead letters as in a replay, and opens again those that it will never send.

Changing a dead letter's state rewrites all its indexes, so a request does one batch and leaves the
rest to a job. The items alone make the plan: if one of its dead letters is closed before its turn
here, the digest no longer matches.
"""

from django.db import transaction
from django.db.models import F, Q

from consumers.models import Consumer
from controlplane.jobs.leases import Lease
from controlplane.jobs.tasks import enqueue
from dlq import states
from dlq.models import DeadLetter, Replay

BATCH_RECORDS = 2000

_OPEN, _IN_REPLAY = DeadLetter.State.OPEN, DeadLetter.State.IN_REPLAY
_UNDER_WAY = Q(state=Replay.State.PENDING, held__lt=F("total")) | Q(
    state__in=[Replay.State.DECLINED, Replay.State.CANCELLED], held__gt=F("sent")
)


def is_busy(consumer: Consumer) -> bool:
    """Whether one of its open dead letters may be in a live plan."""
    return Replay.objects.filter(_UNDER_WAY, consumer=consumer).exists()


def follow(replay: Replay) -> None:
    """Holds a pending plan's dead letters, or opens those past `sent` of one that is over. The
    caller holds the consumer's lock."""
    if not _advance(replay):
        enqueue("replay-holding", replay.pk)


def release(replay: Replay) -> None:
    replay.state, replay.held = Replay.State.DECLINED, replay.total
    replay.save(update_fields=["state", "held"])
    follow(replay)


@transaction.atomic
def run_job(lease: Lease) -> bool:
    replays = Replay.objects.filter(pk=lease.job.subject_id)
    replays.get().consumer.locked()
    replay = replays.filter(_UNDER_WAY).first()
    return _advance(replay) if replay else True


def _advance(replay: Replay) -> bool:
    """Moves `held` up or down by a batch, and says whether that was the last."""
    is_over, before = replay.state != Replay.State.PENDING, replay.held
    if is_over:
        replay.held = max(before - BATCH_RECORDS, replay.sent)
    else:
        replay.held = min(before + BATCH_RECORDS, replay.total)
    first, end = sorted((before, replay.held))
    items = replay.items.filter(number__gte=first, number__lt=end, is_live=True)
    letters = DeadLetter.objects.filter(pk__in=list(items.values_list("dead_letter", flat=True)))
    if is_over:
        items.update(is_live=False)
        states.move(replay.consumer, letters, _IN_REPLAY, _OPEN)
    else:
        states.move(replay.consumer, letters, _OPEN, _IN_REPLAY)
    replay.save(update_fields=["held"])
    return replay.held == (replay.sent if is_over else replay.total)
