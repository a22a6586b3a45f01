"""Failure groups in the order in which they deserve attention."""

from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import Case, QuerySet, When
from django.utils import timezone

from controlplane.accounts.models import User
from dlq.groups.models import NEW_FOR, FailureGroup
from dlq.groups.summaries import Summary, summaries
from dlq.privacy.content import group_messages
from dlq.privacy.staleness import rebuilding


class Cause(NamedTuple):
    group: FailureGroup
    summary: Summary
    message: str | None
    """None if it is hidden from the reader."""

    @property
    def event_types(self) -> list[str]:
        return [name for name, _ in self.summary.event_types if name]

    @property
    def recent(self) -> int:
        return sum(self.summary.trend)

    @property
    def peak(self) -> int:
        return max(self.summary.trend)

    @property
    def bars(self) -> list[int]:
        """The trend in hundredths of its peak. One failure in an hour is still a visible bar."""
        return [n and max(5, 100 * n // self.peak) for n in self.summary.trend]


def causes_of(actor: User, groups: Collection[FailureGroup]) -> list[Cause]:
    found, messages = summaries(groups), group_messages(actor, groups)
    behind = set(rebuilding().values_list("pk", flat=True))
    for group in groups:
        if group.consumer_id in behind:
            found[group.pk].event_types.clear()
    return [Cause(group, found[group.pk], messages.get(group)) for group in groups]


def ranked(groups: QuerySet[FailureGroup], sort: str) -> QuerySet[FailureGroup]:
    """By default: what came back, what is new, what else is open, each with the largest first."""
    urgency = Case(
        When(open=0, then=3),
        When(came_back_at__isnull=False, then=0),
        When(first_seen__gt=timezone.now() - NEW_FOR, then=1),
        default=2,
    )
    orders: dict[str, list[Any]] = {"open": ["-open"], "seen": ["-last_seen"]}
    return groups.order_by(*orders.get(sort, [urgency, "-open"]), "-pk")
