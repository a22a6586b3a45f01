from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers import control, timeline
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal, require
from controlplane.audit import chain
from controlplane.errors import Conflict
from controlplane.wording import span


def obstacle(consumer: Consumer) -> str | None:
    """Why nobody can pause this consumer."""
    if consumer.retired_at:
        return "Nothing of it runs any more."
    if not consumer.definition.is_managed:
        return "Towpath only observes this consumer, and cannot stop it."
    if not consumer.approved:
        return "Nothing runs until a revision is approved."
    return None


@transaction.atomic
def pause(
    *,
    actor: User,
    consumer: Consumer,
    reason: str,
    resume_plan: str,
    deadline: datetime,
    owner: User | None = None,
) -> Pause:
    now = timezone.now()
    consumer, owner = consumer.locked(), owner or actor
    require(actor, Permission.OPERATE, consumer.team)
    if problem := obstacle(consumer):
        raise Conflict(problem)
    if refusal(owner, Permission.OPERATE, consumer.team):
        raise ValidationError({"owner": f"{owner} could not resume it. Name someone who can."})
    longest = timedelta(minutes=consumer.definition.max_pause_minutes)
    if not now < deadline <= now + longest:
        limit = span(longest.total_seconds())
        raise ValidationError({"deadline": f"Give a deadline within the next {limit}."})

    made = consumer.pauses.create(
        reason=reason,
        resume_plan=resume_plan,
        owner=owner,
        deadline=deadline,
        asked_by=actor,
        asked_at=now,
    )
    control.announce(consumer)
    timeline.note(consumer, "pause", f"{actor} asked for a pause: {reason}")
    details = {
        "owner": owner.username,
        "deadline": deadline.isoformat(timespec="seconds"),
        "resume_plan": resume_plan,
    }
    chain.append(actor, "pause.asked", made, consumer=consumer.name, reason=reason, details=details)
    return made


@transaction.atomic
def resume(*, actor: User, pause: Pause, reason: str = "") -> Pause:
    consumer = pause.consumer.locked()
    require(actor, Permission.OPERATE, consumer.team)
    pause = consumer.pauses.get(pk=pause.pk)
    if pause.ended_at:
        raise Conflict(f"{pause.ended_by} has already ended this pause.")
    details = {"overdue": pause.is_overdue}
    pause.ended_by, pause.ended_at = actor, timezone.now()
    pause.save(update_fields=["ended_by", "ended_at"])
    control.announce(consumer)
    timeline.note(consumer, "resume", f"{actor} ended the pause.")
    chain.append(
        actor, "pause.ended", pause, consumer=consumer.name, reason=reason, details=details
    )
    return pause
