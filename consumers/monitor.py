"""The watcher's duty that needs no Kafka: it judges what the others have stored."""

import time
from collections.abc import Iterator

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from consumers import clearance, drift
from consumers.conditions import CHECKS, DIAGNOSED, RATES_OVER, Look
from consumers.diagnosis.current import diagnosis_of
from consumers.registry.filters import CONSUMERS
from consumers.registry.models import Consumer
from consumers.status import with_readings
from consumers.telemetry.history import totals
from consumers.timeline import TimelineEvent
from controlplane.accounts.models import Team
from controlplane.alerts.deliveries import announce
from controlplane.alerts.firing import Changes, Condition, reconcile
from controlplane.clusters.models import Topic
from controlplane.watcher import Duty

_REVIEW_SECONDS = 0.5
"""A step's share for reviews. The consumers that were reviewed longest ago come first."""


class Monitor(Duty):
    interval = 5

    def step(self) -> None:
        consumers = CONSUMERS.filter(cluster=self.cluster, retired_at=None)
        deadline = time.monotonic() + _REVIEW_SECONDS
        in_turn = consumers.order_by(F("reviewed_at").asc(nulls_first=True))
        for pk in in_turn.values_list("pk", flat=True):
            drift.recheck(Consumer(pk=pk))
            if time.monotonic() > deadline:
                break
        looks = self._looks(list(with_readings(consumers)))
        for look in looks:
            _count_unread(look)
        teams = {team.name: team for team in Team.objects.all()}
        conditions = [condition for look in looks for condition in _conditions(look, teams)]
        with transaction.atomic():
            _note(reconcile(self.cluster, CHECKS, conditions))
            announce()

    def _looks(self, consumers: list[Consumer]) -> list[Look]:
        readers = set().union(*clearance.dead_letter_readers(self.cluster).values())
        unread = {c: c.definition.dead_letter_topic or "" for c in consumers if c not in readers}
        rows = Topic.objects.filter(cluster=self.cluster, name__in=unread.values())
        topics, now = {topic.name: topic for topic in rows}, timezone.now()
        work = totals(consumers, now - RATES_OVER)
        return [Look(c, now, topics.get(unread.get(c, "")), work.get(c.pk)) for c in consumers]


def _count_unread(look: Look) -> None:
    topic = look.unread_topic
    records = topic.records if topic and topic.is_fresh else None
    if records != look.consumer.unread_dead_letters:
        Consumer.objects.filter(pk=look.consumer.pk).update(unread_dead_letters=records)


def _conditions(look: Look, teams: dict[str, Team]) -> Iterator[Condition]:
    consumer, definition = look.consumer, look.consumer.definition
    triage = teams.get(definition.error_handling.dlt_owner or "") if consumer.approved else None
    diagnosis = diagnosis_of(consumer)
    for kind, check in CHECKS.items():
        cause = diagnosis if kind in DIAGNOSED else None
        for summary, key, next_step, person in check(look):
            yield Condition(
                kind=kind,
                key=key,
                subject=consumer,
                consumer=consumer.name,
                team=triage if triage and kind == "dead-letters" else consumer.team,
                person=person,
                summary=summary,
                diagnosis=cause.sentence if cause and _adds_to(summary, cause.sentence) else "",
                next_step=next_step or (cause.next_step if cause else ""),
                runbook=definition.owner.runbook or "",
            )


def _adds_to(summary: str | None, diagnosis: str) -> bool:
    """Where both quote an instance, they open with the same sentence."""
    return not diagnosis.startswith((summary or "").partition(". ")[0])


def _note(changes: Changes) -> None:
    said = {"fired": ("Alert", changes.fired), "resolved": ("Resolved", changes.resolved)}
    TimelineEvent.objects.bulk_create(
        TimelineEvent(consumer_id=int(a.subject_id), kind=kind, summary=f"{word}: {a.summary}")
        for kind, (word, alerts) in said.items()
        for a in alerts
        if a.kind != "drift"  # The review has noted it already.
    )
