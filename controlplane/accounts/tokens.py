"""Bearer tokens. Only a hash is stored, so a secret is shown once."""

import hashlib
import secrets
from datetime import timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from controlplane.accounts.models import Token, User
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain

DEFAULT_DAYS = 90
MAX_DAYS = 730


class Issued(NamedTuple):
    token: Token
    secret: str


def find(secret: str) -> Token | None:
    token = Token.objects.select_related("user").filter(hash=_hash(secret)).first()
    return token if token and token.state == "active" else None


def personal_tokens(actor: User) -> QuerySet[Token]:
    tokens = Token.objects.filter(consumer="").select_related("user")
    return tokens if actor.is_admin else tokens.filter(user=actor)


@transaction.atomic
def issue_personal(*, actor: User, name: str, days: int = DEFAULT_DAYS) -> Issued:
    """Only for oneself: with another's token, one person could ask and then approve."""
    return issue(actor, name, days)


@transaction.atomic
def revoke_personal(*, actor: User, token: Token) -> None:
    if token.user != actor:
        require(actor, Permission.ADMINISTER)
    revoke(actor, token)


def issue(actor: User, name: str, days: int, consumer: str = "") -> Issued:
    """For a service that has checked permission."""
    if not 1 <= days <= MAX_DAYS:
        raise ValidationError({"days": f"A token lasts from 1 to {MAX_DAYS} days."})
    secret = f"towpath_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    token = Token.objects.create(
        name=name, user=actor, consumer=consumer, hash=_hash(secret), expires_at=expires_at
    )
    chain.append(actor, "token.issued", token, consumer=consumer, details={"days": days})
    return Issued(token, secret)


def revoke(actor: User, token: Token) -> None:
    """For a service that has checked permission."""
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        chain.append(actor, "token.revoked", token, consumer=token.consumer)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
