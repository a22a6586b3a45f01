"""Counts of dead letters that cost the same however many there are."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet, Sum

from consumers.models import Consumer
from dlq.models import DeadLetter, StateCount

CAP = 10_000


class Count(NamedTuple):
    number: int
    is_exact: bool = True

    def __str__(self) -> str:
        return f"{self.number:,}{'' if self.is_exact else '+'}"


def by_state(consumers: Iterable[Consumer]) -> dict[str, int]:
    """Exact, with an entry for every state."""
    rows = StateCount.objects.filter(consumer__in=consumers).values_list("state")
    return dict.fromkeys(DeadLetter.State.values, 0) | dict(rows.annotate(Sum("letters")))


def capped(letters: QuerySet[DeadLetter]) -> Count:
    number = letters.order_by().values("pk")[: CAP + 1].count()
    return Count(min(number, CAP), number <= CAP)
