"""The series on a consumer's page. A step with no reading is None, never zero."""

from collections import defaultdict
from dataclasses import dataclass

from consumers.lag.models import Rebalance
from consumers.registry.models import Consumer
from consumers.telemetry.histograms import quantile
from consumers.telemetry.history import Totals, step_start
from consumers.telemetry.periods import Period
from consumers.telemetry.points import Point, moment, points_of

_SHORTEST_STEPS = 12
_MAX_PARTITIONS = 7
_MARKS = {
    "deploy": "deploy",
    "approved": "revision",
    "pause": "pause",
    "resume": "resume",
    "replay": "replay",
    "reset": "reset",
    "backfill": "backfill",
}

Series = dict[str, list[float | None]]


@dataclass(frozen=True)
class Mark:
    at: int
    kind: str


@dataclass(frozen=True)
class Charts:
    times: list[int]
    step: int
    lag: Series
    lag_seconds: Series
    throughput: Series
    failures: Series
    handler_latency: Series
    commit_latency: Series
    marks: list[Mark]


def charts_of(consumer: Consumer, period: Period) -> Charts:
    step = period.step
    first, last = (int(at.timestamp()) // step * step for at in (period.start, period.end))
    found = points_of(consumer, first, last + step, step)
    if period == Period() and not consumer.group.samples.filter(at__lt=moment(first)).exists():
        # A new consumer's charts begin with its first reading, not with a quarter hour of nothing.
        first = max(first, min([*found, last - _SHORTEST_STEPS * step]))
    times = list(range(first, last + step, step))
    points = [found.get(time, Point()) for time in times]
    totals = [point.totals for point in points]
    return Charts(
        times=times,
        step=step,
        lag=_lag(consumer, points),
        lag_seconds={"oldest record": [point.waited for point in points]},
        throughput={"settled": _rates(totals, "records_processed")},
        failures={
            "retried": _rates(totals, "retries"),
            "dead-lettered": _rates(totals, "dead_letters"),
        },
        handler_latency=_latency(totals, "handler_seconds"),
        commit_latency=_latency(totals, "commit_seconds"),
        marks=_marks(consumer, first, last + step, step),
    )


def _lag(consumer: Consumer, points: list[Point]) -> Series:
    """The partitions with the highest peaks. The consumer's own topics show only if they lag."""
    lags: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)
    for index, point in enumerate(points):
        for topic, partitions in point.lags.items():
            for partition, lag in enumerate(partitions):
                if lag is not None:
                    lags[topic, partition][index] = lag
    peaks = {place: max(found.values()) for place, found in lags.items()}
    sources = consumer.definition.topics
    worthy = [place for place in peaks if place[0] in sources or peaks[place]]
    shown = sorted(worthy, key=lambda place: -peaks[place])[:_MAX_PARTITIONS]
    lone = len({topic for topic, _ in shown}) == 1
    series: Series = {"all": [point.lag for point in points]} if worthy[len(shown) :] else {}
    for topic, partition in sorted(shown):
        label = f"partition {partition}" if lone else f"{topic}/{partition}"
        series[label] = [lags[topic, partition].get(index) for index in range(len(points))]
    return series


def _rates(steps: list[Totals | None], counter: str) -> list[float | None]:
    """To four digits and not to a fixed place: one dead letter in an hour is more than zero."""
    return [float(f"{getattr(s, counter) / s.seconds:.4g}") if s else None for s in steps]


def _latency(steps: list[Totals | None], histogram: str) -> Series:
    def milliseconds(step: Totals | None, share: float) -> float | None:
        seconds = quantile([getattr(step, histogram)], share) if step else None
        return None if seconds is None else round(seconds * 1000, 2)

    shares = {"median": 0.5, "p99": 0.99}
    return {name: [milliseconds(step, share) for step in steps] for name, share in shares.items()}


def _marks(consumer: Consumer, since: int, until: int, step: int) -> list[Mark]:
    within = (moment(since), moment(until))
    events = consumer.timeline.filter(at__range=within, kind__in=_MARKS)
    rebalances = Rebalance.objects.filter(group=consumer.group_id, began_at__range=within)
    marks = [(at, _MARKS[kind]) for at, kind in events.values_list(step_start(step), "kind")]
    starts = rebalances.values_list(step_start(step, "began_at"), flat=True).distinct()
    marks += [(at, "rebalance") for at in starts]
    return [Mark(int(at), kind) for at, kind in sorted(set(marks))]
