"""Keeps one row for each rebalance, however many saw it.

The broker shows which partitions moved, for any group. Managed instances add the exact time, and
the rebalances that fall between two looks.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from consumers import timeline
from consumers.lag.groups import GroupView
from consumers.lag.models import Group, Rebalance
from consumers.lag.readings import Reading
from consumers.reprocessing.quiet import during_stepping_out
from controlplane.wording import count
from towpath.definition import Definition

RECENT = timedelta(minutes=5)
_ECHO = timedelta(seconds=5)
"""For this long, news of a rebalance is of the same one: its second round, or another witness."""
_REBALANCING = ("preparing_rebalancing", "completing_rebalancing", "assigning", "reconciling")


def note_seen(
    group: Group, definition: Definition, view: GroupView, readings: list[Reading], at: datetime
) -> None:
    """Compares the broker's view with the group's last reading."""
    is_over, was_over = view.state not in _REBALANCING, group.state not in _REBALANCING
    if not group.layout or (view.layout == group.layout and is_over == was_over):
        return
    owners = {reading.label: reading.owner for reading in group.readings}
    with transaction.atomic():
        row = _around(group.pk, at, at)
        for reading in readings:
            before = owners.get(reading.label)
            if reading.owner != before and reading.topic not in definition.own_topics:
                first = row.owners.get(reading.label, [before])[0]
                row.owners[reading.label] = [first, reading.owner]
        row.members = len(view.members)
        if is_over and not row.ended_at:
            row.ended_at = at
            if not definition.is_managed:  # Managed instances tell the timeline themselves.
                _tell(group, row)
        row.save()


def _tell(group: Group, row: Rebalance) -> None:
    members, moved = count(row.members or 0, "member"), count(len(row.moves), "partition")
    for consumer in group.consumers.filter(retired_at=None):
        timeline.note(consumer, "rebalance", f"Rebalanced to {members}: {moved} changed owner.")


@transaction.atomic
def note_reported(group_id: int, at: datetime, seconds: float | None) -> None:
    took = timedelta(seconds=min(seconds or 0, Rebalance.LONGEST.total_seconds()))
    row = _around(group_id, at - took, at)
    row.began_at = min(row.began_at, at - took)
    if row.pk is None:
        row.ended_at = at
    if seconds is not None:
        row.reported_seconds = max(row.reported_seconds or 0, took.total_seconds())
    row.save()


def recent_counts(groups: Collection[Group]) -> dict[int, int]:
    rows = Rebalance.objects.filter(group__in=groups, began_at__gt=timezone.now() - RECENT)
    return dict(rows.filter(~during_stepping_out()).values_list("group").annotate(Count("pk")))


def _around(group_id: int, began: datetime, ended: datetime) -> Rebalance:
    """Locks the group, so that two witnesses cannot each make a row."""
    Group.objects.select_for_update(no_key=True).only("pk").get(pk=group_id)
    rows = Rebalance.objects.filter(
        Q(ended_at__gte=ended - _ECHO) | Q(ended_at=None),
        group=group_id,
        began_at__range=(began - Rebalance.LONGEST, ended + _ECHO),
    )
    return rows.order_by("began_at").first() or Rebalance(group_id=group_id, began_at=began)
