"""Who may do what with a consumer's dead letters: its team, or the team that an approved
revision names to triage them. A grant lets another person read them, and no more."""

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from consumers.models import Consumer
from controlplane.accounts import policy
from controlplane.accounts.models import User
from dlq.privacy.grants.models import active_grants

_READ = policy.Permission.READ_PAYLOADS


def refusal(actor: User, permission: policy.Permission, consumer: Consumer) -> str | None:
    if not (reason := policy.refusal(actor, permission, consumer)):
        return None
    triage = consumer.approved and consumer.definition.error_handling.dlt_owner
    if triage and not policy.refusal_in(actor, permission, triage):
        there = policy.Place(triage, consumer.cluster.environment)
        if not policy.refusal(actor, permission, there):
            return None
    if permission is _READ and readable(actor).filter(pk=consumer.pk).exists():
        return None
    return reason


def require(actor: User, permission: policy.Permission, consumer: Consumer) -> None:
    if reason := refusal(actor, permission, consumer):
        raise PermissionDenied(reason)


def may_read(actor: User, consumer: Consumer) -> bool:
    return not refusal(actor, _READ, consumer)


def reads_all(actor: User) -> bool:
    return not policy.refusal(actor, _READ, policy.EVERYWHERE)


def readable(actor: User) -> QuerySet[Consumer]:
    """The consumers whose payloads the actor may see."""
    if reads_all(actor):
        return Consumer.objects.all()
    if policy.bar(actor, _READ):
        return Consumer.objects.none()
    granted = Q(pk__in=active_grants().filter(user=actor).values("consumer"))
    return Consumer.objects.filter(
        policy.within(actor, _READ)
        | policy.within(actor, _READ, team="approved__data__errorHandling__dltOwner")
        | (granted & policy.within_token(actor))
    )
