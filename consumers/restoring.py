"""What the control topic remembers and a restored database does not. Publishing the database's
state would resume a consumer that someone had paused, so its pauses are taken over first."""

from datetime import datetime, timedelta

from django.utils import timezone

from consumers import timeline
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal
from controlplane.audit import chain
from towpath.wire import control

_REASON = "Kafka held this pause and the database did not, as after a restore. Its reason is lost."
_RESUME_PLAN = "Find out who paused it and why. Then resume it, or extend it."


def take_over(consumer: Consumer, seen: control.ControlRecord) -> None:
    """The last step of the transaction that puts a locked consumer's version above `seen`."""
    now = timezone.now()
    if seen.revision > (number := consumer.current.number):
        summary = (
            f"Kafka held revision {seen.revision}, whose approval the database lacks, as after a "
            f"restore. Revision {number} is in force again."
        )
        timeline.note(consumer, "approved", summary)
    if seen.is_retired or consumer.retired_at:
        return
    lost = [told for told in seen.pauses if _is_lost(consumer, told, now)]
    for pause in [_keep(consumer, told, now) for told in lost]:
        details = {"scope": pause.scope, "owner": pause.owner.username}
        chain.append(
            None, "pause.kept", pause, consumer=consumer.name, reason=_REASON, details=details
        )


def _is_lost(consumer: Consumer, told: control.Pause, now: datetime) -> bool:
    """So is one that resumes by itself, if its extension was lost."""
    if told.resume_at and told.resume_at <= now:
        return False
    if (known := consumer.pauses.filter(pk=told.id).first()) is None:
        return True
    return bool(told.resume_at and known.deadline < told.resume_at and not known.ended_by_id)


def _keep(consumer: Consumer, told: control.Pause, now: datetime) -> Pause:
    """The record has no deadline for a pause that holds. It is overdue at once, which alerts."""
    pause = consumer.pauses.create(
        topic=told.topic or "",
        partitions=list(told.partitions or ()) if told.topic else [],
        reason=_REASON,
        resume_plan=_RESUME_PLAN,
        owner=_owner(consumer),
        asked_at=now,
        deadline=told.resume_at or now + timedelta(seconds=1),
        resumes_itself=bool(told.resume_at),
        control_version=consumer.control_version,
    )
    timeline.note(consumer, "pause", f"Towpath kept a pause of {pause.scope}. {_REASON}")
    return pause


def _owner(consumer: Consumer) -> User:
    """Whoever asked for the revision in force, or an admin if they can no longer resume it."""
    author = consumer.current.approval.requested_by
    if not refusal(author, Permission.OPERATE, consumer):
        return author
    return User.objects.filter(is_admin=True, is_active=True).order_by("pk").first() or author
