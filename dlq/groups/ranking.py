"""Failure groups in the order in which they deserve attention."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, Case, F, Q, QuerySet, When
from django.db.models.functions import Cast, Extract
from django.http import Http404
from django.utils import timezone

from controlplane.accounts.models import User
from dlq.groups.models import NEW_FOR, FailureGroup
from dlq.groups.summaries import Summary, summaries
from dlq.privacy.content import group_messages
from dlq.privacy.staleness import rebuilding

PAGE = 50
_CURSOR = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})*")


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
    def hours(self) -> int:
        return len(self.summary.trend)

    @property
    def outline(self) -> str:
        """The trend's bars as an SVG path, 100 high. One failure in an hour is still visible."""
        peak, trend = self.peak, enumerate(self.summary.trend)
        return "".join(f"M{hour} 100v-{max(5, 100 * n // peak)}h.8V100" for hour, n in trend if n)


def causes_of(actor: User, groups: Collection[FailureGroup]) -> list[Cause]:
    found, messages = summaries(groups), group_messages(actor, groups)
    behind = set(rebuilding().values_list("pk", flat=True))
    for group in groups:
        if group.consumer_id in behind:
            found[group.pk].event_types.clear()
    return [Cause(group, found[group.pk], messages.get(group)) for group in groups]


def ranked(
    groups: QuerySet[FailureGroup], sort: str, cursor: str
) -> tuple[list[FailureGroup], str | None]:
    """A page of them, and the cursor of the next. A cursor holds the rank that a page ended at, so
    dealing with that page's groups makes the next skip none."""
    ranks = {f"rank{number}": rank for number, rank in enumerate([*_ranks(sort), F("pk")])}
    rows = groups.annotate(**ranks).order_by(*(f"-{name}" for name in ranks))
    if cursor:
        if not _CURSOR.fullmatch(cursor) or cursor.count(".") + 1 != len(ranks):
            raise Http404
        below, level = Q(), Q()
        for name, value in zip(ranks, map(int, cursor.split(".")), strict=True):
            below |= level & Q((f"{name}__lt", value))
            level &= Q((name, value))
        rows = rows.filter(below)
    found = list(rows[: PAGE + 1])
    if len(found) <= PAGE:
        return found, None
    return found[:PAGE], ".".join(str(getattr(found[PAGE - 1], name)) for name in ranks)


def _ranks(sort: str) -> list[Any]:
    """By default: what came back, what is new, what else is open, each with the largest first."""
    urgency = Case(
        When(open=0, then=0),
        When(came_back_at__isnull=False, then=3),
        When(first_seen__gt=timezone.now() - NEW_FOR, then=2),
        default=1,
    )
    seen = Cast(Extract("last_seen", "epoch") * 1000, BigIntegerField())
    orders: dict[str, list[Any]] = {"open": [F("open")], "seen": [seen], "new": []}
    return orders.get(sort, [urgency, F("open")])
