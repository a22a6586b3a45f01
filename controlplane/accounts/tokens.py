"""Bearer tokens. Only a hash is stored, so a secret is shown once.

A personal or service token acts as its owner, within its scopes. So every rule about a second
person, in the services and in the database, sees the owner.
"""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from controlplane.accounts import roles
from controlplane.accounts.models import Scope, Team, Token, User
from controlplane.accounts.policy import Permission, refusal, require
from controlplane.audit import chain

DEFAULT_DAYS = 90
MAX_DAYS = 730
LAST_USE_PRECISION = timedelta(minutes=5)

_NOT_FOR_SERVICES = {Scope.APPROVE, Scope.ADMINISTER}


class Issued(NamedTuple):
    token: Token
    secret: str


def find(secret: str) -> Token | None:
    """The token, unless it has ended."""
    return _unless_ended(Token.objects.select_related("user", "team").filter(hash=_hash(secret)))


def find_without_owner(secret: str) -> Token | None:
    """As `find`, at a fraction of its cost: a fleet's reports come by the hundred each second."""
    query = "SELECT * FROM accounts_token WHERE hash = %s"
    return _unless_ended(Token.objects.raw(query, [_hash(secret)]))


def _unless_ended(found: Iterable[Token]) -> Token | None:
    token = next(iter(found), None)
    return token if token and token.state in ("active", "suspended") else None


def note_use(token: Token) -> None:
    """Most requests write nothing."""
    now = timezone.now()
    if token.last_used_at is None or token.last_used_at < now - LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)


def personal_tokens(actor: User) -> QuerySet[Token]:
    """The personal and service tokens that the actor may see."""
    tokens = Token.objects.filter(consumer="").select_related("user", "team").order_by("-pk")
    sees_all = actor.is_auditor or not refusal(actor, Permission.ADMINISTER)
    return tokens if sees_all else tokens.filter(user=actor)


@transaction.atomic
def issue_personal(
    *,
    actor: User,
    name: str,
    days: int | None = None,
    scopes: Iterable[str] = tuple(Scope.values),
    is_service: bool = False,
    team: Team | None = None,
    environment: str = "",
) -> Issued:
    """Only for oneself: with another's token, one person could ask and then approve."""
    asked = set(scopes)
    if not asked:
        raise ValidationError({"scopes": "Choose at least one."})
    if is_service and asked & _NOT_FOR_SERVICES:
        raise ValidationError({"scopes": "A service token cannot approve or administer."})
    if asked != {Scope.METRICS}:
        asked |= {Scope.METRICS, Scope.READ}
    token = Token(name=name, is_service=is_service, team=team, environment=environment)
    token.scopes = [scope for scope in Scope.values if scope in asked]
    roles.take_turn()  # Or a token could be issued while all of its owner's are being revoked.
    if actor.token:
        _narrow(token, Token.objects.get(pk=actor.token.pk))
    return _issue(actor, token, _expiry(actor, days, DEFAULT_DAYS))


def issue_reporting(actor: User, name: str, consumer: str, days: int | None, usual: int) -> Issued:
    """For a service that has checked permission."""
    return _issue(actor, Token(name=name, consumer=consumer), _expiry(actor, days, usual))


@transaction.atomic
def revoke_personal(*, actor: User, token: Token) -> None:
    """A token may always end itself, and those that it issued."""
    used = actor.token
    if token.user != actor:
        require(actor, Permission.ADMINISTER)
    elif (
        used and used.pk not in (token.pk, token.parent_id) and Scope.ADMINISTER not in used.scopes
    ):
        raise PermissionDenied("To revoke another token, a token needs the administer scope.")
    roles.take_turn()
    ended, generation = [], [token]
    while generation:
        ended += _end(Token.objects.filter(pk__in=[each.pk for each in generation]))
        generation = list(Token.objects.filter(parent__in=generation))
    record_revoked(actor, ended)


def revoke(actor: User, token: Token) -> None:
    """For a service that has checked permission."""
    record_revoked(actor, _end(Token.objects.filter(pk=token.pk)))


def end_all(user: User) -> list[Token]:
    """All that act as the person. The caller ends with `record_revoked`."""
    return _end(user.tokens.filter(consumer="", expires_at__gt=timezone.now()))


def record_revoked(actor: User | None, ended: Iterable[Token]) -> None:
    for token in ended:
        details = {"owner": token.user.username}
        chain.append(actor, "token.revoked", token, consumer=token.consumer, details=details)


def _end(tokens: QuerySet[Token]) -> list[Token]:
    live = tokens.filter(revoked_at=None).select_related("user").order_by("pk")
    ended = list(live.select_for_update(no_key=True, of=["self"]))
    Token.objects.filter(pk__in=[token.pk for token in ended]).update(revoked_at=timezone.now())
    return ended


def _narrow(token: Token, parent: Token) -> None:
    """Keeps a token within the one that issues it."""
    if parent.is_service or parent.revoked_at:
        raise PermissionDenied("Only a person, or their live personal token, can issue a token.")
    if wider := [scope for scope in token.scopes if scope not in parent.scopes]:
        raise PermissionDenied(f"A token cannot give scopes that it lacks: {', '.join(wider)}.")
    for limit in ("team", "environment"):
        if own := getattr(parent, limit):
            if getattr(token, limit) not in (own, None, ""):
                raise PermissionDenied(f"This token is only for {own}.")
            setattr(token, limit, own)
    token.parent = parent


def _expiry(actor: User, days: int | None, usual: int) -> datetime:
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise ValidationError({"days": f"A token lasts from 1 to {MAX_DAYS} days."})
    wished = timezone.now() + timedelta(days=days or usual)
    if actor.token is None or wished <= (latest := actor.token.expires_at):
        return wished
    if days:
        raise ValidationError(
            {"days": f"A token cannot outlast the one that issues it: {latest:%Y-%m-%d %H:%M} UTC."}
        )
    return latest


def _issue(actor: User, token: Token, expires_at: datetime) -> Issued:
    secret = f"towpath_{secrets.token_urlsafe(32)}"
    token.user, token.hash, token.expires_at = actor, _hash(secret), expires_at
    token.save()
    terms = {
        "scopes": token.scopes,
        "is_service": token.is_service,
        "team": str(token.team or ""),
        "environment": token.environment,
        "expires_at": expires_at.isoformat(timespec="seconds"),
    }
    details = {term: value for term, value in terms.items() if value}
    chain.append(actor, "token.issued", token, consumer=token.consumer, details=details)
    return Issued(token, secret)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
