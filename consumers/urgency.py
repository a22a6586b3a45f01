"""The most urgent of many consumers, found without judging them all."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from consumers.registry.models import Consumer
from consumers.status import STATES, Status, status_of, with_readings
from controlplane.clusters.models import FRESH_FOR


@dataclass(frozen=True)
class Ranking:
    rows: list[tuple[Status, Consumer]]
    states: dict[str, int]
    """How many are in each, the most urgent first."""

    @property
    def left_out(self) -> int:
        return sum(self.states.values()) - len(self.rows)


def most_urgent(consumers: QuerySet[Consumer], limit: int | None) -> Ranking:
    """The watcher's last judgement only chooses who is left out. Those who are shown, and those
    whom it has not judged lately, are judged now."""
    judged = consumers.filter(retired_at=None, baseline__at__gt=timezone.now() - FRESH_FOR)
    known = judged.filter(baseline__state__in=STATES).values_list("pk", "baseline__state")
    calm = dict(sorted(known, key=lambda row: STATES.index(row[1]))[limit:]) if limit else {}
    loaded = with_readings(consumers.exclude(pk__in=calm))
    rows = sorted(((status_of(each), each) for each in loaded), key=lambda row: row[0].rank)
    counts = Counter(calm.values()) + Counter(status.state for status, _ in rows)
    return Ranking(rows[:limit], {state: counts[state] for state in STATES if counts[state]})
