"""What a consumer's team is alerted to. Each kind is a function of stored readings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from consumers.diagnosis.causes import REBALANCE_STORM, is_retry_storm
from consumers.diagnosis.current import symptoms_of
from consumers.diagnosis.symptoms import Symptoms
from consumers.lag.readings import Reading
from consumers.pauses.quiet import is_quiet
from consumers.registry.models import Consumer
from consumers.telemetry.history import Totals
from controlplane.accounts.models import User
from controlplane.clusters.models import Topic
from controlplane.wording import count, span
from towpath.wire.report import Problem

NEW_FOR = timedelta(minutes=15)
"""How long a dead letter counts as new."""
RATES_OVER = timedelta(minutes=1)

_SHORTEST_STALL_SECONDS = 60
_HOLDING = ("stopped", "unwritable", "out-of-range", "stuck")
_BREAKER = ("outage",)


@dataclass(frozen=True)
class Look:
    """A consumer that was loaded `with_readings`, at one moment."""

    consumer: Consumer
    now: datetime
    unread_topic: Topic | None
    """Its dead-letter topic, where only the offsets are known."""
    totals: Totals | None
    """Over `RATES_OVER`."""

    @cached_property
    def symptoms(self) -> Symptoms:
        return symptoms_of(self.consumer)

    @cached_property
    def watched(self) -> list[Reading]:
        """The partitions whose lag is unexpected. On a retry topic, records are meant to wait."""
        if self.symptoms.reset:
            return []
        topics = self.consumer.definition.topics
        own = (r for r in self.symptoms.readings if not topics or r.topic in topics)
        return [r for r in own if not is_quiet(self.consumer, r.topic, r.partition, self.now)]

    def is_reread(self, reading: Reading) -> bool:
        """Its records are old because a reset went back to them. It can still stall."""
        return (reading.topic, reading.partition) in self.symptoms.rereading

    @property
    def stalled(self) -> list[Reading]:
        limit = max(self.symptoms.limit, _SHORTEST_STALL_SECONDS)
        return [reading for reading in self.watched if reading.still_for > limit]

    @property
    def is_explained(self) -> bool:
        """Whether another alert says why nothing moves."""
        return not self.symptoms.members or bool(self.symptoms.problem(*_HOLDING, *_BREAKER))

    @property
    def is_unheard(self) -> bool:
        """It should be reporting, and is not."""
        instances = self.consumer.instances.all()
        return self.symptoms.is_managed and not any(instance.is_live for instance in instances)


class Finding(NamedTuple):
    summary: str | None
    """None is unknown: with no key, for every key."""
    key: str = ""
    next_step: str = ""
    person: User | None = None


UNKNOWN = Finding(None)


def _lag_age(look: Look) -> Iterator[Finding]:
    yield from _unread(look)
    limit = look.symptoms.limit
    stalled = {reading.topic for reading in look.stalled if not look.is_explained}
    late = (r for r in look.watched if _age(r) > limit and not look.is_reread(r))
    for topic, reading in _worst_by_topic(late, _age).items():
        sentence = (
            f"{_place(reading)} is {span(_age(reading))} behind, and its limit is {span(limit)}."
        )
        # One page is enough: a stall has its own alert, so this one stays as it is meanwhile.
        yield Finding(None if topic in stalled else sentence, topic)


def _no_progress(look: Look) -> Iterator[Finding]:
    yield from _unread(look)
    for topic, reading in _worst_by_topic(look.stalled, lambda r: r.still_for).items():
        sentence = (
            f"{_place(reading)} has not moved for {span(reading.still_for)}, with "
            f"{count(reading.lag or 0, 'record')} waiting."
        )
        yield Finding(None if look.is_explained else sentence, topic)


def _no_members(look: Look) -> Iterator[Finding]:
    symptoms = look.symptoms
    has_run = any(reading.committed is not None for reading in symptoms.active)
    # One that assigns its own partitions has no members, and commits all the same.
    is_committing = not symptoms.is_managed and symptoms.leaving
    if not look.consumer.group.is_fresh or symptoms.reset:
        yield UNKNOWN
    elif has_run and not symptoms.members and not is_committing:
        yield Finding(f"Its group has no members, and the lag is {count(symptoms.lag, 'record')}.")


def _retention_risk(look: Look) -> Iterator[Finding]:
    yield from _unread(look)
    at_risk = (
        r for r in look.symptoms.readings if _is_at_risk(r) and (r.lost or not look.is_reread(r))
    )
    for topic, r in _worst_by_topic(at_risk, lambda r: r.lost or -(r.retention_left or 0)).items():
        if r.lost:
            sentence = f"{_place(r)} has lost {count(r.lost, 'unread record')} to retention."
        else:
            sentence = f"{_place(r)} may lose unread records in {span(r.retention_left or 0)}."
        yield Finding(sentence, topic, "" if r.lost else "Raise the topic's retention first.")


def _rebalance_storm(look: Look) -> Iterator[Finding]:
    group = look.consumer.group
    if not look.consumer.definition.observability.rebalance_alert:
        return
    if not group.is_fresh:
        yield UNKNOWN
    elif group.rebalances >= REBALANCE_STORM:
        yield Finding(f"Its group has rebalanced {group.rebalances} times in five minutes.")


def _commit_failures(look: Look) -> Iterator[Finding]:
    totals = look.totals
    if look.is_unheard:
        yield UNKNOWN
    elif problem := look.symptoms.problem("commits"):
        yield Finding(problem.summary)
    elif totals and totals.failed_commits and 2 * totals.failed_commits >= totals.commits:
        yield Finding(
            f"{totals.failed_commits:,} of {count(totals.commits, 'commit')} just failed."
        )


def _retry_storm(look: Look) -> Iterator[Finding]:
    retries, settled = look.symptoms.retrying, look.symptoms.leaving
    if totals := look.totals:
        retries = totals.retries / totals.seconds
        settled = totals.records_processed / totals.seconds
    if look.is_unheard or not (totals or look.consumer.group.is_fresh):
        yield UNKNOWN
    elif is_retry_storm(retries, settled):
        yield Finding(f"It retries {retries:,.1f} records a second, and settles {settled:,.1f}.")


def _reported(*kinds: str) -> Callable[[Look], Iterator[Finding]]:
    """Alerts on what instances say themselves, once for each topic."""

    def check(look: Look) -> Iterator[Finding]:
        if look.is_unheard:
            yield UNKNOWN
        by_topic: dict[str, list[Problem]] = {}
        for problem in look.symptoms.problems:
            if problem.kind in kinds:
                by_topic.setdefault(problem.topic or "", []).append(problem)
        for topic, (first, *others) in by_topic.items():
            more = f" And {len(others):,} more." if others else ""
            yield Finding(first.summary + more, topic)

    return check


def _dead_letters(look: Look) -> Iterator[Finding]:
    consumer, topic, since = look.consumer, look.unread_topic, look.now - NEW_FOR
    if not consumer.definition.observability.dlt_alert:
        return
    if topic and (not topic.is_fresh or topic.records is None):
        yield UNKNOWN
    elif topic and topic.records and topic.grew_at and topic.grew_at > since:
        yield Finding(f"{topic} has grown, and holds {count(topic.records, 'dead letter')}.")
    elif consumer.open_dead_letters and (consumer.dead_lettered_at or since) > since:
        yield Finding(
            f"Records have failed: {count(consumer.open_dead_letters, 'dead letter')} open in all.",
            next_step="Find the cause under Dead letters, then replay them.",
        )


def _pause_ending(look: Look) -> Iterator[Finding]:
    for pause in look.consumer.pauses.all():
        if pause.is_overdue:
            yield Finding(None, str(pause.pk))  # To hear "resolved" just now would mislead.
        elif pause.reminder_due:
            fate = "resumes by itself" if pause.resumes_itself else "turns overdue"
            left = span((pause.deadline - look.now).total_seconds())
            sentence = f"{pause.owner}'s pause of {pause.scope} {fate} in {left}."
            yield Finding(sentence, str(pause.pk), pause.resume_plan, pause.owner)


def _pause_overdue(look: Look) -> Iterator[Finding]:
    for pause in look.consumer.pauses.all():
        if pause.is_overdue:
            late = span((look.now - pause.deadline).total_seconds())
            sentence = f"{pause.owner}'s pause of {pause.scope} is {late} past its deadline."
            step = f"Resume or extend it. The plan was: {pause.resume_plan}"
            yield Finding(sentence, str(pause.pk), step, pause.owner)


def _drift(look: Look) -> Iterator[Finding]:
    return (Finding(drift["evidence"], drift["rule"]) for drift in look.consumer.drift)


def _unread(look: Look) -> Iterator[Finding]:
    """Says which topics the broker has not just told us of."""
    if not look.consumer.group.is_fresh:
        yield UNKNOWN
    yield from {Finding(None, r.topic) for r in look.symptoms.readings if r.end is None}


def _age(reading: Reading) -> float:
    return max(reading.waited if reading.lag else 0, reading.hidden_for)


def _is_at_risk(reading: Reading) -> bool:
    """Half of the oldest unread record's time is used up, and the lag will not be gone in time."""
    left, needed = reading.retention_left, reading.catch_up
    is_close = left is not None and left <= reading.waited and (needed is None or needed > left)
    return is_close or reading.lost > 0


def _worst_by_topic(
    readings: Iterable[Reading], badness: Callable[[Reading], float]
) -> dict[str, Reading]:
    return {reading.topic: reading for reading in sorted(readings, key=badness)}


def _place(reading: Reading) -> str:
    return f"Partition {reading.partition} of {reading.topic}"


DIAGNOSED: dict[str, Callable[[Look], Iterator[Finding]]] = {
    "lag-age": _lag_age,
    "no-progress": _no_progress,
    "no-members": _no_members,
    "retention-risk": _retention_risk,
    "rebalance-storm": _rebalance_storm,
    "commit-failures": _commit_failures,
    "retry-storm": _retry_storm,
    "breaker-open": _reported(*_BREAKER),
    "partition-held": _reported(*_HOLDING),
    "sequence-gap": _reported("gap"),
}
"""The kinds on which the consumer's diagnosis bears."""
CHECKS = DIAGNOSED | {
    "dead-letters": _dead_letters,
    "pause-ending": _pause_ending,
    "pause-overdue": _pause_overdue,
    "drift": _drift,
}
