"""A consumer's history, step by step: from samples and reports for a day, then from rollups."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec
from django.db.models import F, Func, Max, Min, Model, QuerySet, TextField, Window
from django.db.models.functions import Cast
from django.utils import timezone

from consumers.lag.models import QUIET_SECONDS, LagSample
from consumers.registry.models import Consumer
from consumers.telemetry.history import Epoch, Totals, step_start, together, totals_by_step
from consumers.telemetry.models import Activity, Rollup

FINE_FOR = timedelta(days=1)
KEPT_FOR = timedelta(days=30)
ROLLUP_SECONDS = 600
_SETTLED_SECONDS = 60
"""Rows are dated as they are written, so after this long a step gains no more."""

Row = TypeVar("Row", bound=Model)


class Point(msgspec.Struct, omit_defaults=True):
    """One step. Lag is at its peak, since an average would hide what on-call looks for."""

    lag: int | None = None
    lags: dict[str, list[int | None]] = {}
    """For each topic, its partitions' lag when the sum was at its peak."""
    waited: float | None = None
    totals: Totals | None = None


def points_of(consumer: Consumer, since: int, until: int, step: int) -> dict[int, Point]:
    """By each step's start, in Unix time. A step with no reading is left out."""
    if step < ROLLUP_SECONDS:
        found = _fine([consumer], since - since % QUIET_SECONDS, until, step)[consumer.pk]
        return _with_quiet_steps(consumer, found, step)
    rows = _between(Rollup.objects.filter(consumer=consumer), since, until)
    # Most of a rollup is its partitions' lags, which are wanted only at each step's peak.
    parts = _rollups(rows, Func("point", template="(%(expressions)s - 'lags')"))
    rolled_until = max(parts, default=since - ROLLUP_SECONDS) + ROLLUP_SECONDS
    parts |= _fine([consumer], rolled_until, until, ROLLUP_SECONDS)[consumer.pk]
    steps = defaultdict(list)
    for at in sorted(parts):
        steps[at - at % step].append(at)
    peaks = [moment(max(own, key=lambda at: _height(parts[at]))) for own in steps.values()]
    parts |= _rollups(rows.filter(at__in=peaks), F("point"))
    return {start: _merged([parts[at] for at in own]) for start, own in steps.items()}


def roll_up() -> None:
    """Sums up each finished step that is later than the last rollup. It is safe to repeat."""
    last = Rollup.objects.aggregate(at=Max("at"))["at"]
    since = int(last.timestamp()) + ROLLUP_SECONDS if last else 0
    latest = timezone.now().timestamp() - _SETTLED_SECONDS - ROLLUP_SECONDS
    consumers = list(Consumer.objects.filter(retired_at=None).only("group"))
    while (start := _next_step(since)) is not None and start <= latest:
        since = start + ROLLUP_SECONDS
        rollups = [
            Rollup(consumer_id=pk, at=moment(start), point=msgspec.to_builtins(found[start]))
            for pk, found in _fine(consumers, start, since, ROLLUP_SECONDS).items()
        ]
        Rollup.objects.bulk_create(rollups, ignore_conflicts=True)


def moment(time: int) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _between(rows: QuerySet[Row], since: int, until: int) -> QuerySet[Row]:
    return rows.filter(at__gte=moment(since), at__lt=moment(until))


def _rollups(rows: QuerySet[Rollup], point: Func | F) -> dict[int, Point]:
    found = rows.values_list(Epoch("at"), Cast(point, TextField()))
    return {int(at): msgspec.json.decode(text, type=Point) for at, text in found}


def _next_step(since: int) -> int | None:
    tables = (LagSample.objects.all(), Activity.objects.all())
    firsts = (rows.filter(at__gte=moment(since)).aggregate(at=Min("at"))["at"] for rows in tables)
    first = min(filter(None, firsts), default=None)
    return int(first.timestamp()) // ROLLUP_SECONDS * ROLLUP_SECONDS if first else None


def _fine(
    consumers: Collection[Consumer], since: int, until: int, step: int
) -> dict[int, dict[int, Point]]:
    points: dict[int, dict[int, Point]] = defaultdict(dict)
    consumer_of = {consumer.group_id: consumer.pk for consumer in consumers}
    peaks = (
        _between(LagSample.objects.filter(group__in=consumer_of), since, until)
        .annotate(start=step_start(step))
        .annotate(longest=Window(Max("waited"), partition_by=[F("group"), F("start")]))
        .order_by("group", "start", F("lag").desc(nulls_last=True), "-at")
        .distinct("group", "start")
        .values_list("group", "start", "lag", "lags", "longest")
    )
    for group, start, lag, lags, waited in peaks:
        points[consumer_of[group]][int(start)] = Point(lag, lags, waited)
    activity = _between(Activity.objects.filter(consumer__in=consumers), since, until)
    for (pk, start), totals in totals_by_step(activity, step).items():
        points[pk].setdefault(start, Point()).totals = totals
    return points


def _with_quiet_steps(consumer: Consumer, points: dict[int, Point], step: int) -> dict[int, Point]:
    """Fills in the steps for which a sample with no lag stands."""
    read_at = consumer.group.sampled_at.timestamp() if consumer.group.sampled_at else 0
    for at, quiet in [(at, point) for at, point in points.items() if point.lag == 0]:
        for later in range(at + step, at - at % QUIET_SECONDS + QUIET_SECONDS, step):
            point = points.setdefault(later, Point())
            if point.lags or later > read_at:
                break
            point.lag, point.lags, point.waited = 0, quiet.lags, 0
    return points


def _height(point: Point) -> int:
    return -1 if point.lag is None else point.lag


def _merged(points: list[Point]) -> Point:
    peak = max(points, key=_height)
    parts = [point.totals for point in points if point.totals]
    return Point(
        lag=peak.lag,
        lags=peak.lags,
        waited=max((point.waited for point in points if point.waited is not None), default=None),
        totals=together(parts, sum(part.seconds for part in parts)) if parts else None,
    )
