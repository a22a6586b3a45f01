"""Keeps one row for each rebalance, however many saw it.

The broker shows which partitions moved, for any group. Managed instances add the exact time, and
the rebalances that fall between two looks.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from consumers.lag.models import Group, Rebalance

RECENT = timedelta(minutes=5)
_ECHO = timedelta(seconds=5)
"""For this long, news of a rebalance is of the same one: its second round, or another witness."""
_LONGEST = timedelta(minutes=10)

Moves = Mapping[str, tuple[str | None, str | None]]


@transaction.atomic
def note_seen(group: Group, at: datetime, moves: Moves, *, is_over: bool) -> None:
    row = _around(group.pk, at, at)
    for label, (before, after) in moves.items():
        row.owners[label] = [row.owners.get(label, [before])[0], after]
    row.members = len(group.members)
    row.ended_at = (row.ended_at or at) if is_over else None
    row.save()


@transaction.atomic
def note_reported(group_id: int, at: datetime, seconds: float | None) -> None:
    took = timedelta(seconds=min(seconds or 0, _LONGEST.total_seconds()))
    row = _around(group_id, at - took, at)
    row.began_at = min(row.began_at, at - took)
    if row.pk is None:
        row.ended_at = at
    if seconds is not None:
        row.reported_seconds = max(row.reported_seconds or 0, took.total_seconds())
    row.save()


def recent_counts(groups: Collection[Group]) -> dict[int, int]:
    rows = Rebalance.objects.filter(group__in=groups, began_at__gt=timezone.now() - RECENT)
    return dict(rows.values_list("group").annotate(Count("pk")))


def _around(group_id: int, began: datetime, ended: datetime) -> Rebalance:
    """Locks the group, so that two witnesses cannot each make a row."""
    Group.objects.select_for_update(no_key=True).only("pk").get(pk=group_id)
    rows = Rebalance.objects.filter(
        Q(ended_at__gte=ended - _ECHO) | Q(ended_at=None),
        group=group_id,
        began_at__range=(began - _LONGEST, ended + _ECHO),
    )
    return rows.order_by("began_at").first() or Rebalance(group_id=group_id, began_at=began)
