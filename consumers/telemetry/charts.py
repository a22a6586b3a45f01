"""The series on a consumer's page. A step with no reading is None, never zero."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import timezone

from consumers.registry.models import Consumer
from consumers.telemetry.histograms import quantile
from consumers.telemetry.models import Activity

_STEP = 10
_WINDOW = 15 * 60
_SHORTEST_WINDOW = 2 * 60
_MAX_PARTITIONS = 8
_MARKS = {
    "assigned": "rebalance",
    "revoked": "rebalance",
    "lost": "rebalance",
    "pause": "pause",
    "resume": "resume",
    "replay": "replay",
}

Series = dict[str, list[float | None]]


@dataclass(frozen=True)
class Mark:
    at: int
    kind: str


@dataclass(frozen=True)
class Charts:
    times: list[int]
    lag: Series
    throughput: Series
    commit_latency: Series
    marks: list[Mark]


def charts_of(consumer: Consumer) -> Charts:
    now = _step_of(timezone.now())
    # A new consumer's charts begin with its first reading, not with a quarter hour of nothing.
    first = consumer.group.samples.order_by("at").values_list("at", flat=True).first()
    window = min(max(now - _step_of(first) if first else 0, _SHORTEST_WINDOW), _WINDOW)
    times = list(range(now - window, now + 1, _STEP))
    since = datetime.fromtimestamp(times[0], UTC)
    activity = defaultdict(list)
    for row in consumer.activity.filter(at__gte=since):
        activity[_step_of(row.at)].append(row)
    steps = [activity[time] for time in times]
    events = consumer.timeline.filter(at__gte=since, kind__in=_MARKS).values_list("at", "kind")
    marks = {(_step_of(at), _MARKS[kind]) for at, kind in events}
    return Charts(
        times=times,
        lag=_lag(consumer, times, since),
        throughput={
            "settled": [_rate(rows, "records_processed") for rows in steps],
            "retried": [_rate(rows, "retries") for rows in steps],
            "dead-lettered": [_rate(rows, "dead_letters") for rows in steps],
        },
        commit_latency={
            "median": [_commit_ms(rows, 0.5) for rows in steps],
            "p99": [_commit_ms(rows, 0.99) for rows in steps],
        },
        marks=[Mark(*mark) for mark in sorted(marks)],
    )


def _step_of(moment: datetime) -> int:
    return int(moment.timestamp()) // _STEP * _STEP


def _lag(consumer: Consumer, times: list[int], since: datetime) -> Series:
    """The partitions with the highest peaks. The consumer's own topics show only if they lag."""
    lags: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)
    for sample in consumer.group.samples.filter(at__gte=since).order_by("at"):
        for topic, partitions in sample.lags.items():
            for partition, lag in enumerate(partitions):
                if lag is not None:
                    lags[topic, partition][_step_of(sample.at)] = lag
    peaks = {place: max(found.values()) for place, found in lags.items()}
    sources = consumer.definition.topics
    shown = [place for place in peaks if place[0] in sources or peaks[place]]
    shown = sorted(shown, key=lambda place: -peaks[place])[:_MAX_PARTITIONS]
    lone = len({topic for topic, _ in shown}) == 1
    return {
        f"partition {partition}" if lone else f"{topic}/{partition}": [
            lags[topic, partition].get(time) for time in times
        ]
        for topic, partition in sorted(shown)
    }


def _rate(rows: list[Activity], counter: str) -> float | None:
    """Each instance's own rate, summed, so that it does not matter how reports fall into steps."""
    amounts: dict[int, int] = defaultdict(int)
    seconds: dict[int, float] = defaultdict(float)
    for row in rows:
        amounts[row.instance_id] += getattr(row, counter)
        seconds[row.instance_id] += row.seconds
    rates = [amounts[instance] / spent for instance, spent in seconds.items() if spent]
    return round(sum(rates), 2) if rates else None


def _commit_ms(rows: list[Activity], share: float) -> float | None:
    seconds = quantile((row.commit_seconds for row in rows), share)
    return None if seconds is None else round(seconds * 1000, 2)
