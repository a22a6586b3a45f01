"""Moves dead letters between states, and keeps their consumer's count of open ones true."""

from django.db.models import F, QuerySet

from consumers.models import Consumer
from dlq.models import DeadLetter

State = DeadLetter.State


def move(consumer: Consumer, letters: QuerySet[DeadLetter], old: State, new: State) -> None:
    """The caller holds the consumer's lock."""
    moved = letters.filter(state=old).update(state=new)
    add_open(consumer, moved * ((new == State.OPEN) - (old == State.OPEN)))


def add_open(consumer: Consumer, number: int) -> None:
    if number:
        row = Consumer.objects.filter(pk=consumer.pk)
        row.update(open_dead_letters=F("open_dead_letters") + number)
