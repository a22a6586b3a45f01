"""Adds up what instances reported, over a window or step by step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from django.db.models import Expression, F, FloatField, Func, Min, QuerySet, Sum, Value
from django.db.models.functions import Floor

from consumers.telemetry.histograms import merged
from consumers.telemetry.models import Activity
from towpath.wire.report import BUCKETS

if TYPE_CHECKING:
    from consumers.registry.models import Consumer

COUNTERS = (
    *("records_processed", "retries", "downstream_errors"),
    *("dead_letters", "commits", "failed_commits"),
)
HISTOGRAMS = ("handler_seconds", "commit_seconds")
_BUCKETS = range(len(BUCKETS) + 1)


class Epoch(Func):
    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()


def step_start(step: int, column: str = "at") -> Expression:
    """In Unix time."""
    return Floor(Epoch(column) / step) * step


@dataclass(frozen=True)
class Totals:
    seconds: float
    """The time that the amounts cover: an amount over it is the rate of all instances together."""
    records_processed: int = 0
    retries: int = 0
    downstream_errors: int = 0
    dead_letters: int = 0
    commits: int = 0
    """Failed ones included."""
    failed_commits: int = 0
    handler_time: float = 0
    handler_seconds: list[int] = field(default_factory=lambda: [0 for _ in _BUCKETS])
    commit_seconds: list[int] = field(default_factory=lambda: [0 for _ in _BUCKETS])


def totals(consumers: Iterable["Consumer"], since: datetime) -> dict[int, Totals]:
    """By consumer, in one query. A consumer with no report since then is left out."""
    rows = Activity.objects.filter(consumer__in=consumers, at__gt=since)
    return {consumer: found for consumer, _, found in _sum(rows, Value(since.timestamp()))}


def totals_by_step(rows: QuerySet[Activity], step: int) -> dict[tuple[int, int], Totals]:
    """By consumer and the step's start, in Unix time."""
    found = _sum(rows, step_start(step))
    return {(consumer, int(start)): amounts for consumer, start, amounts in found}


def together(parts: list[Totals], seconds: float) -> Totals:
    amounts: dict[str, Any] = {
        **{n: sum(map(attrgetter(n), parts)) for n in (*COUNTERS, "handler_time")},
        **{n: merged(map(attrgetter(n), parts)) for n in HISTOGRAMS},
    }
    return Totals(seconds=seconds, **amounts)


def _sum(rows: QuerySet[Activity], start: Expression) -> Iterator[tuple[int, float, Totals]]:
    sums = {
        **{f"sum_{name}": Sum(name) for name in (*COUNTERS, "seconds", "handler_time")},
        **{f"{name}_{n}": Sum(f"{name}__{n}") for name in HISTOGRAMS for n in _BUCKETS},
    }
    instances = rows.values("consumer", "instance_id", start=start).annotate(
        began=Min(Epoch("at") - F("seconds")), **sums
    )
    windows = defaultdict(list)
    for row in instances:
        windows[row["consumer"], row["start"]].append((row["began"], _totals(row)))
    for (consumer, opened), parts in windows.items():
        # Instances report out of step. Each one that was running already counts from the opening.
        spans = [(max(began, opened), part.seconds) for began, part in parts]
        if seconds := _covered(spans):
            yield consumer, opened, together([part for _, part in parts], seconds)


def _totals(row: dict[str, Any]) -> Totals:
    amounts: dict[str, Any] = {
        **{name: int(row[f"sum_{name}"]) for name in COUNTERS},
        **{name: [int(row[f"{name}_{n}"]) for n in _BUCKETS] for name in HISTOGRAMS},
    }
    return Totals(seconds=row["sum_seconds"], handler_time=row["sum_handler_time"], **amounts)


def _covered(spans: list[tuple[float, float]]) -> float:
    """The time within at least one span, each given as its start and length."""
    covered = reached = 0.0
    for start, length in sorted(spans):
        covered += max(0, length - max(0, reached - start))
        reached = max(reached, start + length)
    return covered
