from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers import control, timeline
from consumers.registry import services as registry
from consumers.registry.models import Consumer, Revision
from consumers.reprocessing.filters import live_plans
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, require
from controlplane.approvals import services as approvals
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import subject_of
from controlplane.audit import chain
from controlplane.errors import Conflict
from controlplane.wording import count


@transaction.atomic
def hand_over(*, actor: User, consumer: Consumer, team: Team, reason: str) -> Revision:
    """Proposes the current definition under another owner."""
    consumer = consumer.locked()
    require(actor, Permission.DEFINE, consumer)
    if team == consumer.team:
        raise ValidationError({"team": f"{team} owns it already."})
    latest = consumer.latest or consumer.current
    if latest != consumer.current and latest.approval.is_pending:
        raise Conflict(f"Revision {latest.number} waits for approval. Decide on it first.")
    definition = consumer.definition
    owner = definition.owner.model_copy(update={"team": team.name})
    # A handover lifts no mask that an abandoned revision added.
    masks = tuple(dict.fromkeys([*definition.mask, *consumer.masks]))
    lists = consumer.show_only
    listed = definition.show_only or (lists[0] if lists else ())
    shown = tuple(place for place in listed if all(place in each for each in lists))
    if lists and not shown:
        raise Conflict("Its revisions disagree on `showOnly`. Have one approved first.")
    definition = definition.model_copy(update={"owner": owner, "mask": masks, "show_only": shown})
    return registry.revise(actor=actor, consumer=consumer, definition=definition, reason=reason)


def retirement_obstacle(consumer: Consumer) -> str | None:
    """Why nobody can retire it now. Retiring must not be a way to stop a consumer unnoticed."""
    if consumer.retired_at:
        return "It is retired."
    waiting = Approval.objects.filter(consumer=consumer.name, state=Approval.State.PENDING)
    if request := waiting.exclude(kind="revision").first():
        return f"{request} waits for approval. Decide on it first."
    if plans := live_plans(consumer):
        return f"Its {plans[0]} has not ended. Let it end, or cancel it."
    if not (consumer.approved and consumer.definition.is_managed):
        return None
    if not consumer.group.is_fresh:
        return "Nobody can tell whether it still runs: there is no fresh reading of its group."
    if members := consumer.group.members:
        return f"Stop it first: its group has {count(len(members), 'member')}."
    return None


@transaction.atomic
def retire(*, actor: User, consumer: Consumer, reason: str) -> Consumer:
    """Deletes nothing, in Kafka or here. The name stays taken, since the history is kept by it."""
    consumer, now = consumer.locked(), timezone.now()
    require(actor, Permission.DEFINE, consumer)
    if not reason.strip():
        raise ValidationError({"reason": "Say why it is retired."})
    if obstacle := retirement_obstacle(consumer):
        raise Conflict(obstacle)
    consumer.retired_at, consumer.retirement_reason = now, reason
    consumer.drift, consumer.unread_dead_letters = [], None
    consumer.save()
    consumer.claims.all().delete()
    pauses = consumer.pauses.filter(ended_at=None).update(ended_at=now, ended_by=actor)
    tokens = registry.tokens_of(consumer).filter(revoked_at=None).update(revoked_at=now)
    if consumer.approved:
        control.announce(consumer)
    timeline.note(consumer, "retired", f"{actor} retired it: {reason}")
    if (waiting := (consumer.latest or consumer.current).approval).is_pending:
        approvals.close(waiting, Approval.State.WITHDRAWN, actor, "The consumer was retired.")
        approvals.record(waiting, subject_of(waiting))
    details = {
        "group": consumer.group.name,
        "open_dead_letters": consumer.open_dead_letters,
        "pauses_ended": pauses,
        "tokens_revoked": tokens,
    }
    chain.append(
        actor, "consumer.retired", consumer, consumer=consumer.name, reason=reason, details=details
    )
    return consumer
