from collections.abc import Iterable
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers import control, timeline
from consumers.pauses import scope
from consumers.pauses.effect import commits_under
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer
from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal, require
from controlplane.audit import chain
from controlplane.errors import Conflict
from controlplane.wording import span

_SAME_DEADLINE = timedelta(seconds=30)
"""A form counts its deadline from now, so a double click sends two."""


def obstacle(consumer: Consumer) -> str | None:
    """Why nobody can pause this consumer."""
    if consumer.retired_at:
        return "Nothing of it runs any more."
    if consumer.definition.is_managed and not consumer.approved:
        return "Nothing runs until a revision is approved."
    return None


def draft(
    *, consumer: Consumer, deadline: datetime, topic: str = "", partitions: Iterable[int] = ()
) -> Pause:
    """An unsaved pause whose scope and deadline are sound."""
    numbers = sorted(set(partitions))
    scope.check(consumer, topic, numbers)
    _check_deadline(consumer, deadline)
    return Pause(
        consumer=consumer,
        topic=topic,
        partitions=numbers,
        deadline=deadline,
        is_made_elsewhere=not consumer.definition.is_managed,
    )


@transaction.atomic
def pause(
    *,
    actor: User,
    consumer: Consumer,
    reason: str,
    resume_plan: str,
    deadline: datetime,
    owner: User | None = None,
    topic: str = "",
    partitions: Iterable[int] = (),
    resumes_itself: bool = False,
    accept_loss: bool = False,
) -> tuple[Pause, bool]:
    """Also says whether it is new: a request that is repeated gives the pause that it made."""
    now, numbers = timezone.now(), sorted(set(partitions))
    consumer, owner = consumer.locked(), owner or actor
    require(actor, Permission.OPERATE, consumer)
    if problem := obstacle(consumer):
        raise Conflict(problem)
    alike = consumer.pauses.filter(asked_by=actor, topic=topic, partitions=numbers, reason=reason)
    terms = {"resume_plan": resume_plan, "owner": owner, "resumes_itself": resumes_itself}
    if repeated := alike.filter(deadline=deadline, **terms).first():
        return repeated, False
    if standing := next((p for p in alike.filter(ended_at=None) if not p.end(now)), None):
        is_same = all(getattr(standing, name) == value for name, value in terms.items())
        if is_same and abs(standing.deadline - deadline) < _SAME_DEADLINE:
            return standing, False
        raise Conflict(f"You have already asked for this, as pause {standing.pk}. Extend that one.")

    made = draft(consumer=consumer, deadline=deadline, topic=topic, partitions=numbers)
    _check_owner(consumer, owner)
    if made.is_made_elsewhere and resumes_itself:
        raise ValidationError({"resumes_itself": "Towpath cannot resume an observed consumer."})
    risks_loss = _check_retention(made, now, accept_loss)
    made.reason, made.resume_plan, made.resumes_itself = reason, resume_plan, resumes_itself
    made.owner, made.asked_by, made.asked_at = owner, actor, now
    made.commits = commits_under(made) if made.is_made_elsewhere else {}
    _announce(made)

    did = "recorded a pause made elsewhere" if made.is_made_elsewhere else "asked for a pause"
    where = "" if made.is_whole else f" of {made.scope}"
    timeline.note(consumer, "pause", f"{actor} {did}{where}: {reason}")
    details = {
        "scope": made.scope,
        "owner": owner.username,
        "deadline": deadline.isoformat(timespec="seconds"),
        "resume_plan": resume_plan,
        "resumes_itself": resumes_itself,
        "accepted_loss": risks_loss,
    }
    action = "pause.recorded" if made.is_made_elsewhere else "pause.asked"
    chain.append(actor, action, made, consumer=consumer.name, reason=reason, details=details)
    return made, True


@transaction.atomic
def extend(
    *,
    actor: User,
    pause: Pause,
    reason: str,
    deadline: datetime,
    owner: User | None = None,
    accept_loss: bool = False,
) -> Pause:
    now, pause = timezone.now(), _open(actor, pause)
    consumer, owner = pause.consumer, owner or pause.owner
    if (pause.extension_reasons[-1:], pause.deadline, pause.owner) == ([reason], deadline, owner):
        return pause
    if _gist(reason) in map(_gist, (pause.reason, *pause.extension_reasons)):
        raise ValidationError({"reason": "Give a new reason: say why it needs longer."})
    _check_deadline(consumer, deadline)
    if deadline <= pause.deadline:
        left = span((pause.deadline - now).total_seconds())
        raise ValidationError({"deadline": f"Give a later deadline: it still has {left}."})
    _check_owner(consumer, owner)
    details: dict[str, object] = {
        "deadline": {
            "before": pause.deadline.isoformat(timespec="seconds"),
            "after": deadline.isoformat(timespec="seconds"),
        },
        "owner": chain.changed(pause.owner.username, owner.username),
        "overdue": pause.is_overdue,
    }
    pause.deadline, pause.owner, pause.extended_at = deadline, owner, now
    details["accepted_loss"] = _check_retention(pause, now, accept_loss)
    pause.extension_reasons.append(reason)
    _announce(pause)
    left = span((deadline - now).total_seconds())
    summary = f"{actor} extended pause {pause.pk}, to end in {left}: {reason}"
    timeline.note(consumer, "pause-extended", summary)
    chain.append(
        actor, "pause.extended", pause, consumer=consumer.name, reason=reason, details=details
    )
    return pause


@transaction.atomic
def resume(*, actor: User, pause: Pause, reason: str = "") -> Pause:
    pause = _open(actor, pause)
    consumer, details = pause.consumer, {"overdue": pause.is_overdue}
    pause.ended_by, pause.ended_at = actor, timezone.now()
    _announce(pause)
    timeline.note(consumer, "resume", f"{actor} ended pause {pause.pk}.")
    chain.append(
        actor, "pause.ended", pause, consumer=consumer.name, reason=reason, details=details
    )
    return pause


@transaction.atomic
def lapse(pause: Pause) -> None:
    """Records what instances do by themselves at the deadline, whether or not we are running."""
    consumer = pause.consumer.locked()
    pause = consumer.pauses.select_for_update(no_key=True).get(pk=pause.pk)
    if pause.ended_at is None and (end := pause.end(timezone.now())):
        pause.ended_at = end
        _announce(pause)
        timeline.note(consumer, "resume", f"Pause {pause.pk} ended by itself at its deadline.")
        details = {"deadline": end.isoformat(timespec="seconds")}
        chain.append(None, "pause.ended", pause, consumer=consumer.name, details=details)


def _open(actor: User, pause: Pause) -> Pause:
    """The pause afresh, locked with its consumer, if the actor may still change it."""
    consumer = pause.consumer.locked()
    require(actor, Permission.OPERATE, consumer)
    pause = consumer.pauses.select_for_update(no_key=True).get(pk=pause.pk)
    if pause.ended_by:
        raise Conflict(f"{pause.ended_by} has already ended this pause.")
    if pause.end(timezone.now()):
        raise Conflict("This pause ended by itself at its deadline.")
    return pause


def _announce(pause: Pause) -> None:
    control.announce(pause.consumer)
    pause.control_version = pause.consumer.control_version
    pause.save()


def _check_deadline(consumer: Consumer, deadline: datetime) -> None:
    now, longest = timezone.now(), timedelta(minutes=consumer.definition.max_pause_minutes)
    if not now < deadline <= now + longest:
        limit = span(longest.total_seconds())
        raise ValidationError({"deadline": f"Give a deadline within the next {limit}."})


def _check_owner(consumer: Consumer, owner: User) -> None:
    if refusal(owner, Permission.OPERATE, consumer):
        raise ValidationError({"owner": f"{owner} could not resume it. Name someone who can."})


def _check_retention(pause: Pause, now: datetime, accept_loss: bool) -> bool:
    """Whether records may be lost. A pause made elsewhere runs that risk, recorded or not."""
    seen = scope.preview(pause, now)
    risks_loss = seen.retention == "at-risk"
    if risks_loss and not (accept_loss or pause.is_made_elsewhere):
        fix = "Give an earlier deadline, raise the retention, or accept the loss."
        raise ValidationError({"accept_loss": f"{seen.retention_sentence} {fix}"})
    return risks_loss


def _gist(reason: str) -> list[str]:
    return reason.casefold().rstrip(".").split()
