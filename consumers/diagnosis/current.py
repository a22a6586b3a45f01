"""A consumer's diagnosis now, from rows that are already loaded. It makes no query."""

import statistics
from dataclasses import dataclass
from datetime import timedelta

from consumers.diagnosis.causes import NEXT_STEPS, diagnose
from consumers.diagnosis.models import Baseline
from consumers.diagnosis.symptoms import Symptoms, Usual, Work
from consumers.registry.models import Consumer
from consumers.reprocessing import quiet
from consumers.telemetry.problems import parking_of, troubles_of
from controlplane.clusters.models import is_recent

_SOON_AFTER = timedelta(minutes=10)
_SEEN_WITHIN = timedelta(seconds=30)
"""An instance's first report can come after the trouble that it brings."""
_NOT_ITS_DOING = (
    *("paused", "offset-reset", "open-transaction", "more-traffic", "data-lost", "catching-up"),
)
_FEWEST_SAMPLES = 2


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    sentence: str
    evidence: tuple[str, ...]
    next_step: str
    runbook: str | None
    change: str | None
    """The application version or revision with which the trouble began."""
    is_behind: bool
    is_reported: bool
    """Whether an instance said so itself."""

    @property
    def title(self) -> str:
        return self.cause.replace("-", " ").capitalize()


def diagnosis_of(consumer: Consumer) -> Diagnosis | None:
    """For a consumer that was loaded `with_readings`. None when nothing is known to be wrong."""
    symptoms = symptoms_of(consumer)
    if (found := diagnose(symptoms)) is None:
        return None
    sentence = found.sentence
    change = None if found.cause in _NOT_ITS_DOING else _change_before(baseline_of(consumer))
    if change:
        sentence = f"{sentence} This began with {change}."
    runbook = consumer.definition.owner.runbook
    return Diagnosis(
        found.cause,
        sentence,
        found.evidence,
        NEXT_STEPS[found.cause],
        runbook,
        change,
        is_behind=bool(symptoms.late),
        is_reported=found.is_reported,
    )


def baseline_of(consumer: Consumer) -> Baseline:
    return getattr(consumer, "baseline", None) or Baseline(consumer_id=consumer.pk)


def symptoms_of(consumer: Consumer) -> Symptoms:
    group, definition, baseline = consumer.group, consumer.definition, baseline_of(consumer)
    readings = group.readings if group.is_fresh else []
    pauses, parking = consumer.pauses.all(), parking_of(consumer)
    rates = dict(baseline.rates) if is_recent(baseline.at) else {}
    return Symptoms(
        limit=definition.observability.lag_alert_seconds,
        readings=readings,
        members=group.members,
        rebalances=group.rebalances if group.is_fresh else 0,
        pause=next((f"{pause.owner} has paused it." for pause in pauses), None),
        paused=frozenset(
            (r.topic, r.partition)
            for pause in pauses
            for r in readings
            if pause.covers(r.topic, r.partition)
        ),
        reset=quiet.absence(consumer),
        rereading=quiet.rereading(consumer),
        problems=[trouble.problem for trouble in troubles_of(consumer)],
        parked=parking or (0, 0),
        retrying=rates.pop("retrying", 0),
        work=_work(consumer, rates),
        usual=Usual(arriving=_median(baseline, 1), handler_ms=_median(baseline, 2)),
        declared_ms=definition.handler_p99_ms,
        is_managed=definition.is_managed,
    )


def _work(consumer: Consumer, rates: dict[str, float]) -> Work | None:
    reports = [instance.report for instance in consumer.instances.all() if instance.is_live]
    working = [report for report in reports if report.partitions]
    if not (working and rates):
        return None
    states = {(p.topic, p.partition): p for report in working for p in report.partitions}
    return Work(
        **rates,  # type: ignore[arg-type]
        cpu=max(report.gauges.get("cpu_ratio", 0) for report in working),
        poll_idle=min(report.gauges.get("poll_idle_ratio", 0) for report in working),
        fetch_seconds=max(report.gauges.get("fetch_seconds", 0) for report in working),
        unsettled={place: p.lag for place, p in states.items() if p.lag is not None},
        in_flight={place: p.in_flight for place, p in states.items()},
    )


def _median(baseline: Baseline, column: int) -> float | None:
    values = [sample[column] for sample in baseline.usual if sample[column] is not None]
    return statistics.median_low(values) if len(values) >= _FEWEST_SAMPLES else None


def _change_before(baseline: Baseline) -> str | None:
    if baseline.calm_at and baseline.changed_at:
        lead = baseline.calm_at - baseline.changed_at
        return baseline.change if -_SEEN_WITHIN < lead < _SOON_AFTER else None
    return None
