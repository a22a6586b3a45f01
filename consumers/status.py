"""What is wrong with a consumer, in one sentence. The first check that finds something decides."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from consumers.lifecycle.ownership import receiving_team
from consumers.pauses.effect import effect_of
from consumers.pauses.models import Pause
from consumers.pauses.quiet import lately_ended
from consumers.registry.models import Consumer
from consumers.telemetry.models import Instance
from consumers.telemetry.problems import parking_of, troubles_of
from controlplane.clusters.models import FRESH_FOR
from controlplane.wording import count, span

STATES = (
    *("overdue", "down", "held", "unknown", "behind", "outdated", "parked", "failing"),
    "drifted",
    *("pausing", "paused", "waiting", "blocked", "in-review", "draft", "not-started", "healthy"),
    "retired",
)
"""In order of urgency."""


@dataclass(frozen=True)
class Status:
    state: str
    sentence: str

    @property
    def rank(self) -> int:
        return STATES.index(self.state)

    @property
    def is_shown_in_full(self) -> bool:
        """Whether the consumer's page has a notice for its cause, which says more."""
        return self.state in ("held", "outdated", "drifted", "pausing", "paused", "retired")


def with_readings(consumers: QuerySet[Consumer]) -> QuerySet[Consumer]:
    """Loads what `status_of` reads. Afterwards `pauses` holds only those that have not ended, and
    `instances` those that have just reported."""
    recent = Instance.objects.filter(reported_at__gt=timezone.now() - FRESH_FOR)
    active = Pause.objects.filter(ended_at=None).select_related("owner").order_by("deadline")
    return consumers.prefetch_related(
        Prefetch("instances", recent), Prefetch("pauses", active), lately_ended()
    )


def status_of(consumer: Consumer) -> Status:
    """For a consumer that was loaded `with_readings`."""
    if consumer.retired_at:
        return Status("retired", consumer.retirement_reason)
    if not consumer.approved:
        return _trouble_before_approval(consumer) or _before_approval(consumer)
    checks = (_pauses, _problems, _group, _progress)
    findings = (status for check in checks for status in check(consumer))
    running = count(len(consumer.group.members), "instance")
    return next(findings, Status("healthy", f"Keeping up, on {running}."))


def lateness(consumer: Consumer) -> str | None:
    """Says so if a record has waited longer than the definition allows."""
    group = consumer.group
    worst = max(group.readings, key=lambda reading: reading.waited, default=None)
    if worst and worst.lag and worst.waited > consumer.definition.observability.lag_alert_seconds:
        return (
            f"Partition {worst.partition} of {worst.topic} is at least {span(worst.waited)} "
            f"behind, with {worst.lag / (group.lag or worst.lag):.0%} of the lag."
        )
    return None


def _trouble_before_approval(consumer: Consumer) -> Status | None:
    """An observed consumer runs whether or not its design is approved."""
    if consumer.definition.is_managed or not consumer.group.is_fresh:
        return None
    findings = (*_group(consumer), *_progress(consumer))
    return next((s for s in findings if s.state in ("down", "behind", "failing")), None)


def _before_approval(consumer: Consumer) -> Status:
    approval = consumer.current.approval
    if not approval.is_pending:
        return Status("draft", f"{approval.get_state_display()}: {approval.comment}")
    if consumer.blocker:
        return Status("blocked", f"The review blocks it. {consumer.blocker}")
    return Status(
        "in-review", f"Waiting for an approver in {receiving_team(consumer) or consumer.team}."
    )


def _pauses(consumer: Consumer) -> Iterator[Status]:
    for pause in consumer.pauses.all():
        left = (pause.deadline - timezone.now()).total_seconds()
        if pause.is_overdue:
            yield Status("overdue", f"{pause.owner}'s pause is {span(-left)} past its deadline.")
        elif (effect := effect_of(pause)).state == "in-effect":
            yield Status("paused", f"{pause.owner} has {span(left)} to resume it: {pause.reason}")
        else:
            yield Status("pausing", f"{pause.owner}'s pause is not in effect. {effect.sentence}")


def _problems(consumer: Consumer) -> Iterator[Status]:
    troubles = [trouble for trouble in troubles_of(consumer) if trouble.state != "parked"]
    if troubles and (troubles[0].state == "held" or not consumer.group.members):
        more = f" And {count(len(troubles) - 1, 'more problem')}." if troubles[1:] else ""
        yield Status("held", troubles[0].problem.summary + more)


def _group(consumer: Consumer) -> Iterator[Status]:
    group = consumer.group
    if group.sampled_at is None:
        yield Status("unknown", "The watcher has not read its group yet.")
    elif not group.is_fresh:
        age = span((timezone.now() - group.sampled_at).total_seconds())
        yield Status("unknown", f"The last reading from the broker is {age} old.")
    if not group.members and any(reading.committed is not None for reading in group.readings):
        waiting = f", and the lag is {count(group.lag, 'record')}" if group.lag else ""
        yield Status("down", f"No instance is running{waiting}.")
    if not group.members:
        if obstacle := consumer.publish_obstacle:
            yield Status("waiting", f"Approved, but not published. {obstacle}")
        yield Status("not-started", "Approved. No instance has joined its group yet.")


def _progress(consumer: Consumer) -> Iterator[Status]:
    group = consumer.group
    if sentence := lateness(consumer):
        yield Status("behind", sentence)
    for trouble in troubles_of(consumer):
        if trouble.state != "parked":
            yield Status(trouble.state, trouble.problem.summary)
    if (parking := parking_of(consumer)) and parking.keys:
        yield Status(
            "parked",
            f"{count(parking.keys, 'key')} parked behind a missing event, with "
            f"{count(parking.records, 'record')} waiting.",
        )
    if letters := consumer.open_dead_letters:
        yield Status("failing", f"{count(letters, 'dead letter')} waiting for a decision.")
    if (unread := consumer.unread_dead_letters) and not consumer.approved:
        yield Status(
            "failing",
            f"{consumer.definition.dead_letter_topic} holds {count(unread, 'dead letter')}. "
            "Towpath reads them once the design is approved.",
        )
    if consumer.drift:
        yield Status("drifted", " ".join(drift["evidence"] for drift in consumer.drift))
    if obstacle := consumer.publish_obstacle:
        yield Status("waiting", f"Instances have not been told of the last change. {obstacle}")
    if group.lag is None:
        yield Status("unknown", "It is running, but some partitions have no committed offset.")
