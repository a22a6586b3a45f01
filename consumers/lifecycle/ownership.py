"""A handover is a revision that names another team. An approver of the giving team proposes it and
one of the receiving team approves it, so neither team can take or leave a consumer by itself."""

from django.core.exceptions import PermissionDenied

from consumers.registry.models import Consumer
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, Place, refusal, token_refusal


def handover_refusal(actor: User, consumer: Consumer) -> str | None:
    if refusal(actor, Permission.APPROVE, consumer):
        needed = f"the approve role in {consumer.team} for {consumer.cluster.environment}"
        by_token = token_refusal(actor, Permission.APPROVE, consumer)
        return by_token or f"To hand it to another team, you need {needed}."
    return None


def prepare(actor: User, consumer: Consumer, named: Team) -> None:
    """Checks a proposal that names a team as the owner. That team then decides on it."""
    if named == consumer.team:
        return
    there = Place(named, consumer.cluster.environment)
    if not consumer.approved and not refusal(actor, Permission.DEFINE, there):
        consumer.team = named  # The actor could as well have registered it there.
    elif reason := handover_refusal(actor, consumer):
        raise PermissionDenied(reason)


def receiving_team(consumer: Consumer) -> Team | None:
    """The team that a handover waits for."""
    approval = (consumer.latest or consumer.current).approval
    return approval.team if approval.is_pending and approval.team_id != consumer.team_id else None
