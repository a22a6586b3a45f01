"""Moves dead letters between states. The triggers in `groups.counting` keep the counts true."""

from django.db.models import QuerySet
from django.utils import timezone

from consumers.models import Consumer
from dlq.models import DeadLetter

State = DeadLetter.State
WAITING = (State.OPEN, State.IN_REPLAY)


def move(consumer: Consumer, letters: QuerySet[DeadLetter], old: State, new: State) -> int:
    """Moves those that are still in the old state, and says how many. The caller holds the
    consumer's lock."""
    closed_at = None if new in WAITING else timezone.now()
    return letters.filter(consumer=consumer, state=old).update(state=new, closed_at=closed_at)
