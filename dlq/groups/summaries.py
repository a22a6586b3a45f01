"""What a page shows of its failure groups, and of a list cut by one column."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from dlq.groups.counts import CAP
from dlq.models import DeadLetter, FailureGroup, Tally

TREND_HOURS = 24
EVENT_TYPES = 5
SLICES = 50

_HOUR = "%Y-%m-%dT%H"
_COLUMNS = {
    "event_type": ("event_type",),
    "key": ("key_hash",),
    "partition": ("origin_topic", "origin_partition"),
}
# Only a group's first thousand event types are ranked: a header can hold anything.
_COMMONEST = """
    SELECT page.id, value, letters FROM unnest(%s::bigint[]) AS page (id), LATERAL (
        SELECT * FROM (
            SELECT value, letters FROM dlq_tally WHERE group_id = page.id AND facet = 'event-type'
            ORDER BY value LIMIT 1000
        ) AS first ORDER BY letters DESC, value LIMIT %s
    ) AS commonest
"""


@dataclass
class Summary:
    keys: int
    is_new: bool
    came_back: bool
    trend: list[int]
    """Failures in each of the last hours, oldest first. The last hour is the present one."""
    event_types: list[tuple[str, int]] = field(default_factory=list)
    """The commonest first."""


class Slice(NamedTuple):
    letter: DeadLetter
    """The newest. Its columns and its glance say what the slice has in common."""
    letters: int


class Breakdown(NamedTuple):
    slices: list[Slice]
    """The largest first."""
    is_sample: bool
    """Whether only the newest `CAP` dead letters were counted."""


def summaries(groups: Collection[FailureGroup], now: datetime | None = None) -> dict[int, Summary]:
    """By group id, in two queries."""
    now = (now or timezone.now()).astimezone(UTC)
    hours = [f"{now - timedelta(hours=ago):{_HOUR}}" for ago in reversed(range(TREND_HOURS))]
    found = {
        g.pk: Summary(g.keys, g.is_new, bool(g.came_back_at), [0] * len(hours)) for g in groups
    }
    recent = Tally.objects.filter(
        group__in=list(found), facet=Tally.Facet.HOUR, value__range=(hours[0], hours[-1])
    )
    for group, hour, letters in recent.values_list("group", "value", "letters"):
        found[group].trend[hours.index(hour)] = letters
    with connection.cursor() as cursor:
        cursor.execute(_COMMONEST, [list(found), EVENT_TYPES])
        for group, event_type, letters in cursor:
            found[group].event_types.append((event_type, letters))
    return found


def breakdown(
    letters: QuerySet[DeadLetter], by: Literal["event_type", "key", "partition"]
) -> Breakdown:
    """In two queries. A partition is the one that the record failed on."""
    sample = letters.order_by("-pk").values("id", *_COLUMNS[by])[:CAP]
    try:
        newest, params = sample.query.sql_with_params()
    except EmptyResultSet:
        return Breakdown([], is_sample=False)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT max(id), count(*), sum(count(*)) OVER () FROM ({newest}) AS newest"
            f" GROUP BY {', '.join(_COLUMNS[by])} ORDER BY 2 DESC, 1 DESC LIMIT {SLICES}",
            params,
        )
        rows = cursor.fetchall()
    light = DeadLetter.objects.defer("sealed_record", "sealed_original", "terms")
    examples = light.select_related("consumer").in_bulk([row[0] for row in rows])
    slices = [Slice(examples[pk], number) for pk, number, _ in rows]
    return Breakdown(slices, bool(rows) and rows[0][2] == CAP)
