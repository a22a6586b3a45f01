"""What is wrong with a consumer, in one sentence. The most urgent finding decides."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from consumers.diagnosis.current import Diagnosis, diagnosis_of
from consumers.lifecycle.ownership import receiving_team
from consumers.pauses.effect import effect_of
from consumers.pauses.models import Pause
from consumers.pauses.quiet import lately_ended
from consumers.registry.models import Consumer
from consumers.reprocessing.quiet import recent_resets
from consumers.telemetry.models import Instance
from consumers.telemetry.problems import troubles_of
from controlplane.clusters.models import FRESH_FOR
from controlplane.wording import count, span

STATES = (
    *("overdue", "down", "held", "unknown", "behind", "unsteady", "outdated", "parked", "failing"),
    "drifted",
    *(
        "resetting",
        "pausing",
        "paused",
        "waiting",
        "blocked",
        "in-review",
        "draft",
        "not-started",
        "idle",
        "healthy",
    ),
    "retired",
)
"""In order of urgency."""

_PAUSED = ("pausing", "paused")
_STATE_OF = {
    "offset-reset": "resetting",
    "consumer-down": "down",
    "data-lost": "held",
    "stuck-record": "held",
    "commits-stuck": "held",
    "open-transaction": "held",
    "parked-keys": "parked",
    "idle-members": "idle",
}


@dataclass(frozen=True)
class Status:
    state: str
    sentence: str
    diagnosis: Diagnosis | None = None

    @property
    def rank(self) -> int:
        return STATES.index(self.state)

    @property
    def is_shown_in_full(self) -> bool:
        """Whether the consumer's page has a notice for its cause, which says more."""
        return self.state in ("outdated", "drifted", *_PAUSED, "retired")


def with_readings(consumers: QuerySet[Consumer]) -> QuerySet[Consumer]:
    """Loads what `status_of` reads. Afterwards `pauses` holds only those that have not ended, and
    `instances` those that have just reported."""
    recent = Instance.objects.filter(reported_at__gt=timezone.now() - FRESH_FOR)
    active = Pause.objects.filter(ended_at=None).select_related("owner").order_by("deadline")
    return consumers.select_related("baseline").prefetch_related(
        Prefetch("instances", recent), Prefetch("pauses", active), lately_ended(), recent_resets()
    )


def status_of(consumer: Consumer) -> Status:
    """For a consumer that was loaded `with_readings`."""
    if consumer.retired_at:
        return Status("retired", consumer.retirement_reason)
    if not consumer.approved:
        return _trouble_before_approval(consumer) or _before_approval(consumer)
    diagnosis = diagnosis_of(consumer)
    findings = (
        *_pauses(consumer),
        *_diagnosed(diagnosis),
        *_group(consumer),
        *_progress(consumer),
    )
    running = count(len(consumer.group.members), "instance")
    otherwise = Status("healthy", f"Keeping up, on {running}.")
    if consumer.group.lag is None:
        otherwise = Status(
            "unknown", "It is running, but some partitions have no committed offset."
        )
    status = min(findings, key=_precedence, default=otherwise)
    is_paused = diagnosis is not None and diagnosis.cause == "paused"
    return replace(status, diagnosis=diagnosis) if is_paused else status


def _precedence(status: Status) -> int:
    """Trouble on the partitions that run comes before a pause of others, and a pause before all
    that is less than trouble."""
    if status.state == "overdue":
        return 0
    if status.diagnosis and status.state not in ("parked", "idle"):
        return 1
    if status.state in _PAUSED:
        return 2
    return len(STATES) + status.rank


def _diagnosed(diagnosis: Diagnosis | None) -> Iterator[Status]:
    if diagnosis and diagnosis.cause != "paused":
        usual = "held" if diagnosis.is_reported else "behind" if diagnosis.is_behind else "unsteady"
        yield Status(_STATE_OF.get(diagnosis.cause, usual), diagnosis.sentence, diagnosis)


def _trouble_before_approval(consumer: Consumer) -> Status | None:
    """An observed consumer runs whether or not its design is approved."""
    if consumer.definition.is_managed or not consumer.group.is_fresh:
        return None
    findings = (*_diagnosed(diagnosis_of(consumer)), *_progress(consumer))
    return next((s for s in findings if s.state not in ("idle", "waiting")), None)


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


def _group(consumer: Consumer) -> Iterator[Status]:
    group = consumer.group
    if group.sampled_at is None:
        yield Status("unknown", "The watcher has not read its group yet.")
    elif not group.is_fresh:
        age = span((timezone.now() - group.sampled_at).total_seconds())
        yield Status("unknown", f"The last reading from the broker is {age} old.")
    elif not group.members and all(reading.committed is None for reading in group.readings):
        if obstacle := consumer.publish_obstacle:
            yield Status("waiting", f"Approved, but not published. {obstacle}")
        yield Status("not-started", "Approved. No instance has joined its group yet.")


def _progress(consumer: Consumer) -> Iterator[Status]:
    for trouble in troubles_of(consumer):
        if trouble.state == "outdated":
            yield Status("outdated", trouble.problem.summary)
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
