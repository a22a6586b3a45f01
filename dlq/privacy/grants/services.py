from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts import policy
from controlplane.accounts.models import User
from controlplane.audit import chain
from controlplane.errors import Conflict
from dlq.privacy.grants.models import Grant

MAX_DAYS = 90


def refusal(actor: User, consumer: Consumer) -> str | None:
    return policy.refusal(actor, policy.Permission.GRANT, consumer)


@transaction.atomic
def give(
    *, actor: User, consumer: Consumer, user: User, reason: str, expires_at: datetime
) -> Grant:
    consumer = consumer.locked()
    policy.require(actor, policy.Permission.GRANT, consumer)
    if user.is_auditor:
        raise ValidationError({"user": "An auditor never sees payloads."})
    if not user.is_active:
        raise ValidationError({"user": "This account is deactivated."})
    if not reason.strip():
        raise ValidationError({"reason": "Say why they need to see payloads."})
    if not timedelta() < expires_at - timezone.now() <= timedelta(days=MAX_DAYS):
        raise ValidationError({"expires_at": f"Give a time within the next {MAX_DAYS} days."})
    grant = Grant.objects.create(
        consumer=consumer, user=user, reason=reason, expires_at=expires_at, given_by=actor
    )
    details = {"user": user.username, "expires_at": expires_at.isoformat()}
    chain.append(
        actor, "grant.given", grant, consumer=consumer.name, reason=reason, details=details
    )
    return grant


@transaction.atomic
def revoke(*, actor: User, grant: Grant) -> Grant:
    consumer = grant.consumer.locked()
    policy.require(actor, policy.Permission.GRANT, consumer)
    grant.refresh_from_db()
    if grant.state != "active":
        raise Conflict(f"This grant is {grant.state} already.")
    grant.revoked_at = timezone.now()
    grant.save(update_fields=["revoked_at"])
    details = {"user": grant.user.username}
    chain.append(actor, "grant.revoked", grant, consumer=consumer.name, details=details)
    return grant
