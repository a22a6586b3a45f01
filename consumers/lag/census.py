"""Finds every group on a cluster, and reads those that have no consumer. It keeps no history."""

import re

from django.db.models import Q
from django.utils import timezone

from consumers.lag.models import Group
from consumers.lag.sampling import GroupDuty
from consumers.registry.filters import IS_REGISTERED
from consumers.reprocessing.models import Backfill
from controlplane.clusters.models import Cluster

_GROUPS_A_CALL = 200
"""A broker answers them one by one, and all must come within one timeout."""
_MAX_NAME = 255
_OURS = "towpath.replay."
_HOP = re.compile(r"(.+?)(-retry(?:-[0-9]+)?|-dlt)")


class Census(GroupDuty):
    interval = 10
    _turn = 0

    def step(self) -> None:
        listing = self._gauge.groups.find()
        names = {n for n in listing.names if len(n) <= _MAX_NAME and not n.startswith(_OURS)}
        names -= set(Backfill.objects.filter(group__in=names).values_list("group", flat=True))
        rows = Group.objects.filter(cluster=self.cluster)
        new = names - set(rows.values_list("name", flat=True))
        Group.objects.bulk_create(
            (Group(cluster=self.cluster, name=name) for name in sorted(new)), ignore_conflicts=True
        )
        rows.filter(name__in=names, is_listed=False).update(is_listed=True)
        if listing.is_complete:
            rows.filter(is_listed=True).exclude(name__in=names).update(is_listed=False)
            Cluster.objects.filter(pk=self.cluster.pk).update(groups_listed_at=timezone.now())

        groups = list(rows.filter(~IS_REGISTERED, is_listed=True).order_by("pk"))
        starts = range(0, len(groups), _GROUPS_A_CALL)
        self._turn += 1
        for start in starts:
            # Fetching takes time, so the shares take turns at it.
            share = dict.fromkeys(groups[start : start + _GROUPS_A_CALL])
            self._gauge.read(share, fetches_heads=start == starts[self._turn % len(starts)])
        ids = dict(rows.filter(IS_REGISTERED | Q(is_listed=True)).values_list("name", "pk"))
        for group in groups:
            if (parent := ids.get(parent_name(group))) != group.parent_id:
                rows.filter(pk=group.pk).update(parent=parent)


def parent_name(group: Group) -> str:
    """Spring gives a hop's group and its topics the same suffix. A group that only has such a
    name stands by itself."""
    hop = _HOP.fullmatch(group.name)
    return hop[1] if hop and all(topic.endswith(hop[2]) for topic in group.topics) else ""
