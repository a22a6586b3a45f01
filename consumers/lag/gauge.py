"""Turns what the broker says of many groups into their readings."""

import time
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.utils import timezone

from consumers.lag import progress, rebalances
from consumers.lag.groups import GroupReader, GroupView, Place
from consumers.lag.heads import HeadReader
from consumers.lag.logs import Logs, read_logs
from consumers.lag.models import Group
from consumers.lag.readings import Reading, known_sum
from controlplane.clusters import kafka
from controlplane.clusters.models import Cluster
from towpath.definition import Definition
from towpath.topics import leading_partition

FIELDS = (
    *("state", "members", "layout", "rebalances", "partitions"),
    *("lag", "trend", "committed_topics", "assigned_topics"),
)
HEADS_A_READ = 32
_HEAD_SECONDS = 1
_HEAD_RETRY_SECONDS = 10
_TREND_READINGS = 90

Groups = Mapping[Group, Definition | None]


class _Wish(NamedTuple):
    """For a partition's head. Each group's worst partition comes before any group's second."""

    rank: int
    group: Group
    number: int


class Gauge:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.groups = GroupReader(cluster.connection, kafka.TIMEOUT)
        self._heads = HeadReader(cluster)
        self._refused: dict[Place, float] = {}
        """Until when a partition whose fetch failed is left alone, so that others get a turn."""

    def read(self, groups: Groups, *, fetches_heads: bool = True) -> None:
        """Updates the groups that the broker answered for, writing only what changed."""
        # Commits are read before ends, so that none lies beyond its end.
        views = self.groups.read([group.name for group in groups])
        seen_at = timezone.now()
        before = {group: _stored(group) for group in groups if group.name in views}
        for group in before:
            _note_members(group, views[group.name])
        topics = {group: _topics(group, groups[group]) for group in before}
        logs, now = read_logs(self._cluster, set().union(*topics.values())), timezone.now()
        for group, names in topics.items():
            view, definition = views[group.name], groups[group]
            readings = _readings(view, definition, logs.places(names), logs)
            if definition:
                rebalances.note_seen(group, definition, view, readings, seen_at)
            group.state, group.layout = view.state, view.layout
            _advance(group, readings, now)
        if fetches_heads:
            self._add_heads({group: groups[group] for group in before}, now.timestamp())
        counts = rebalances.recent_counts(before)
        for group in before:
            group.rebalances = counts.get(group.pk, 0)
            _sum_up(group, logs, now, keeps_trend=groups[group] is not None)
        _store(before, now)

    def close(self) -> None:
        self.groups.close()
        self._heads.close()

    def _add_heads(self, groups: Groups, now: float) -> None:
        self._refused = {place: until for place, until in self._refused.items() if until > now}
        wishes = [wish for group in groups for wish in self._wishes(group)]
        wishes.sort(key=lambda wish: (wish.rank, -wish.group.readings[wish.number].waited))
        # A client has one position in a partition, so groups that share one take separate rounds.
        rounds: dict[tuple[int, str], dict[Place, _Wish]] = defaultdict(dict)
        turns: dict[Place, int] = defaultdict(int)
        for wish in wishes[:HEADS_A_READ]:
            reading = wish.group.readings[wish.number]
            place = (reading.topic, reading.partition)
            turns[place] += 1
            rounds[turns[place], _isolation(groups[wish.group])][place] = wish
        until = time.monotonic() + _HEAD_SECONDS
        for (_, isolation), share in rounds.items():
            if time.monotonic() < until:
                self._fetch(share, isolation, now, until)

    def _wishes(self, group: Group) -> list[_Wish]:
        wanting = [
            (-reading.waited, -(reading.lag or 0), number)
            for number, reading in enumerate(group.readings)
            if progress.wants_head(reading)
            and (reading.topic, reading.partition) not in self._refused
        ]
        return [_Wish(rank, group, entry[-1]) for rank, entry in enumerate(sorted(wanting))]

    def _fetch(self, share: dict[Place, _Wish], isolation: str, now: float, until: float) -> None:
        wanted = {place: w.group.readings[w.number].position or 0 for place, w in share.items()}
        heads = self._heads.read(wanted, isolation, until)
        for place, (_, group, number) in share.items():
            if head := heads.get(place):
                group.readings[number] = progress.with_head(group.readings[number], head, now)
            else:
                self._refused[place] = now + _HEAD_RETRY_SECONDS


def _stored(group: Group) -> bytes:
    return msgspec.json.encode([getattr(group, field) for field in FIELDS], order="sorted")


def _note_members(group: Group, view: GroupView) -> None:
    group.members = view.members
    group.committed_topics = sorted({topic for (topic, _), _ in view.committed})
    group.assigned_topics = sorted({topic for (topic, _), _ in view.owners})


def _topics(group: Group, definition: Definition | None) -> list[str]:
    return list(definition.subscribed_topics) if definition and definition.topics else group.topics


def _isolation(definition: Definition | None) -> str:
    """Behind an open transaction, the stable end never blames a group for what it cannot read."""
    return definition.isolation_level if definition else "read_committed"


def _readings(
    view: GroupView, definition: Definition | None, places: list[Place], logs: Logs
) -> list[Reading]:
    owners, committed = dict(view.owners), dict(view.committed)
    ends = logs.stable_ends if _isolation(definition) == "read_committed" else logs.ends
    return [
        Reading(
            topic=place[0],
            partition=place[1],
            owner=owners.get(_listed_as(place, definition, logs)),
            committed=committed.get(place),
            start=logs.starts.get(place),
            end=ends.get(place),
            hidden=max(0, logs.ends[place] - ends[place]) if place in ends else 0,
        )
        for place in places
    ]


def _listed_as(place: Place, definition: Definition | None, logs: Logs) -> Place:
    """The broker lists no owner for a retry or replay partition, which follows a source one."""
    if not (definition and definition.is_managed) or place[0] in definition.topics:
        return place
    width = logs.widths.get(definition.topics[0])
    return leading_partition(definition, place[1], width) if width else place


def _advance(group: Group, readings: list[Reading], now: datetime) -> None:
    then = (group.sampled_at or now).timestamp()
    previous = {reading.label: reading for reading in group.readings}
    group.readings = [
        progress.advance(previous.get(r.label), r, then, now.timestamp()) for r in readings
    ]


def _sum_up(group: Group, logs: Logs, now: datetime, *, keeps_trend: bool) -> None:
    trend = group.trend if group.is_fresh else []
    group.readings = [
        progress.with_retention(reading, logs.retention.get(reading.topic), now.timestamp())
        for reading in group.readings
    ]
    group.partitions, group.sampled_at = msgspec.to_builtins(group.readings), now
    group.lag = known_sum([reading.lag for reading in group.readings])
    has_trend = keeps_trend and group.lag is not None
    group.trend = [*trend, group.lag][-_TREND_READINGS:] if has_trend else []


def _store(before: dict[Group, bytes], now: datetime) -> None:
    changed = [group for group, stored in before.items() if _stored(group) != stored]
    # An upsert spares the CASE for each row and column that `bulk_update` would build.
    Group.objects.bulk_create(
        changed, batch_size=200, update_fields=FIELDS, update_conflicts=True, unique_fields=["pk"]
    )
    Group.objects.filter(pk__in=[group.pk for group in before]).update(sampled_at=now)
