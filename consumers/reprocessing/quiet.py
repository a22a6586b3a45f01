"""When an empty group, or lag, is a reset's doing."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Prefetch, Q
from django.utils import timezone

from consumers.registry.models import Consumer
from consumers.reprocessing.models import Reset
from consumers.reprocessing.moves import Place

_COMING_BACK = timedelta(minutes=5)
_REJOINING = timedelta(seconds=30)
_REREADING = timedelta(hours=6)


def recent_resets() -> "Prefetch[Any]":
    """Loads what the functions below read."""
    recent = Q(ended_at=None) | Q(ended_at__gt=timezone.now() - _REREADING)
    started = Reset.objects.filter(recent, started_at__isnull=False).order_by("-pk")
    return Prefetch("resets", started, to_attr="_recent_resets")


def during_stepping_out() -> Exists:
    """Said of a rebalance."""
    began = OuterRef("began_at")
    return Exists(
        Reset.objects.filter(
            Q(ended_at=None) | Q(ended_at__gte=began - _REJOINING),
            consumer__group=OuterRef("group"),
            revision__data__mode="managed",
            started_at__lte=began,
        )
    )


def absence(consumer: Consumer) -> str | None:
    """A sentence, while a reset is why the group's members are gone or going."""
    group, is_managed, now = consumer.group, consumer.definition.is_managed, timezone.now()
    reset = next(iter(_recent(consumer)), None)
    if reset is None or (group.members and not (is_managed and reset.is_under_way)):
        return None
    if reset.is_under_way:
        if now >= reset.as_told().until:
            return None
        who = "Its instances step out of the group" if is_managed else "It is stopped"
        return f"{who} for {reset}."
    if reset.ended_at and now - reset.ended_at < _COMING_BACK and _was_last_left(consumer, reset):
        what_next = "Its instances are coming back." if is_managed else "Start the consumer again."
        return f"{str(reset).capitalize()} has ended. {what_next}"
    return None


def rereading(consumer: Consumer) -> frozenset[Place]:
    """The partitions that a reset moved back, and that have yet to get where they were."""
    committed = {(r.topic, r.partition): r.committed for r in consumer.group.readings}
    return frozenset(
        move.place
        for reset in _recent(consumer)
        if reset.state == "done"
        for move in reset.moves
        if move.repeats and (committed.get(move.place) or 0) < move.new + move.repeats
    )


def _was_last_left(consumer: Consumer, reset: Reset) -> bool:
    """Once the group has read on, an empty group is no longer the reset's doing."""
    committed = {(r.topic, r.partition): r.committed for r in consumer.group.readings}
    moves = (move for move in reset.moves if reset.kept and move.place in committed)
    return all(committed[move.place] in (move.new, move.present) for move in moves)


def _recent(consumer: Consumer) -> list[Reset]:
    resets: list[Reset] = vars(consumer)["_recent_resets"]
    return resets
