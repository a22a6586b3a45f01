"""Who may do what with a consumer's dead letters: its team, or the team that an approved
revision names to triage them."""

from django.core.exceptions import PermissionDenied

from consumers.models import Consumer
from controlplane.accounts import policy
from controlplane.accounts.models import User


def refusal(actor: User, permission: policy.Permission, consumer: Consumer) -> str | None:
    triage = consumer.approved and consumer.definition.error_handling.dlt_owner
    if triage and not policy.refusal(actor, permission, triage):
        return None
    return policy.refusal(actor, permission, consumer.team)


def require(actor: User, permission: policy.Permission, consumer: Consumer) -> None:
    if reason := refusal(actor, permission, consumer):
        raise PermissionDenied(reason)


def may_read(actor: User, consumer: Consumer) -> bool:
    return not refusal(actor, policy.Permission.READ_PAYLOADS, consumer)
