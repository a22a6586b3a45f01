from django.db import transaction
from django.db.models import QuerySet

from consumers.clearance import locked_to_revise
from consumers.registry.models import Consumer, Revision
from consumers.registry.proposals import propose_first, propose_next
from controlplane.accounts import tokens
from controlplane.accounts.models import Token, User
from controlplane.accounts.policy import Permission, require
from controlplane.errors import Conflict
from towpath.definition import Definition

TOKEN_DAYS = 365


@transaction.atomic
def register(*, actor: User, definition: Definition, reason: str = "") -> Consumer:
    return propose_first(actor, definition, reason).record().consumer


@transaction.atomic
def revise(
    *, actor: User, consumer: Consumer, definition: Definition, reason: str = "", base: int = 0
) -> Revision:
    consumer = locked_to_revise(consumer, definition)
    return propose_next(actor, consumer, definition, reason, base=base).record()


@transaction.atomic
def propose_again(*, actor: User, revision: Revision, reason: str = "") -> Revision:
    reason = reason or f"Returns to revision {revision.number}."
    proposal = propose_next(actor, locked_to_revise(revision.consumer), revision.definition, reason)
    return proposal.record(same_as=revision.number)


def tokens_of(consumer: Consumer) -> QuerySet[Token]:
    return Token.objects.filter(consumer=consumer.name).select_related("user").order_by("-pk")


@transaction.atomic
def issue_token(
    *, actor: User, consumer: Consumer, name: str = "", days: int | None = None
) -> tokens.Issued:
    require(actor, Permission.DEFINE, consumer)
    if consumer.retired_at:
        raise Conflict(f"{consumer} is retired.")
    return tokens.issue_reporting(actor, name or consumer.name, consumer.name, days, TOKEN_DAYS)


@transaction.atomic
def revoke_token(*, actor: User, token: Token) -> None:
    require(actor, Permission.DEFINE, Consumer.objects.get(name=token.consumer))
    tokens.revoke(actor, token)
