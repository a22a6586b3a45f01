from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from consumers.lag.models import Group
from consumers.registry import claims
from consumers.registry.models import Claim, Consumer, Revision
from controlplane.accounts import tokens
from controlplane.accounts.models import Team, Token, User
from controlplane.accounts.policy import Permission, require
from controlplane.approvals import services as approvals
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import subject_of
from controlplane.audit import chain
from controlplane.clusters.models import Cluster
from controlplane.digests import digest_of
from controlplane.errors import Conflict
from towpath.definition import Definition

TOKEN_DAYS = 365


@transaction.atomic
def register(*, actor: User, definition: Definition, reason: str = "") -> Consumer:
    team = _owner(definition)
    require(actor, Permission.DEFINE, team)
    cluster = Cluster.objects.filter(name=definition.cluster or "").first()
    if cluster is None:
        raise ValidationError({"cluster": "Name a cluster that an admin has added."})
    if Consumer.objects.filter(name=definition.name).exists():
        raise _name_taken(definition)
    consumer, created = Consumer.objects.get_or_create(
        name=definition.name,
        defaults={"cluster": cluster, "team": team, "group": _free_group(cluster, definition)},
    )
    if not created:
        raise _name_taken(definition)
    _record(_propose(actor, consumer, definition, reason), "consumer.registered")
    return consumer


@transaction.atomic
def revise(
    *, actor: User, consumer: Consumer, definition: Definition, reason: str = "", base: int = 0
) -> Revision:
    """Proposes the next revision, which withdraws one that still waits.

    `base`, if given, is the number of the revision that the author started from.
    """
    consumer = consumer.locked()
    latest = consumer.latest or consumer.current
    require(actor, Permission.DEFINE, consumer.team)
    _owner(definition)
    if definition.name != consumer.name:
        raise ValidationError({"name": f"A consumer keeps its name: {consumer}."})
    if definition.cluster != consumer.cluster.name:
        raise ValidationError({"cluster": f"A consumer keeps its cluster: {consumer.cluster}."})
    if base not in (0, latest.number):
        raise Conflict(f"Revision {latest.number} was proposed meanwhile. Start again from it.")
    waiting = latest.approval.is_pending
    if definition == latest.definition and (waiting or latest == consumer.approved):
        raise Conflict(f"Nothing differs from revision {latest.number}.")

    revision = _propose(actor, consumer, definition, reason)
    if waiting:
        comment = f"Replaced by revision {revision.number}."
        approvals.close(latest.approval, Approval.State.WITHDRAWN, actor, comment)
        approvals.record(latest.approval, subject_of(latest.approval))
    _record(revision, "revision.proposed")
    return revision


def follow(consumer: Consumer) -> None:
    """Saves a locked consumer whose approved or latest revision has changed."""
    claims.stake(consumer)
    if consumer.group.name != consumer.definition.group_id:
        consumer.group = _free_group(consumer.cluster, consumer.definition)
    if consumer.approved:
        consumer.team = _owner(consumer.definition)
    consumer.save()


def tokens_of(consumer: Consumer) -> QuerySet[Token]:
    return Token.objects.filter(consumer=consumer.name).select_related("user").order_by("-pk")


@transaction.atomic
def issue_token(
    *, actor: User, consumer: Consumer, name: str = "", days: int = TOKEN_DAYS
) -> tokens.Issued:
    require(actor, Permission.DEFINE, consumer.team)
    return tokens.issue(actor, name or consumer.name, days, consumer=consumer.name)


@transaction.atomic
def revoke_token(*, actor: User, token: Token) -> None:
    require(actor, Permission.DEFINE, Consumer.objects.get(name=token.consumer).team)
    tokens.revoke(actor, token)


def _propose(actor: User, consumer: Consumer, definition: Definition, reason: str) -> Revision:
    claims.check_not_a_source(consumer, definition)
    if not consumer.approved:
        consumer.team = _owner(definition)
        require(actor, Permission.DEFINE, consumer.team)
    number = consumer.latest.number + 1 if consumer.latest else 1
    approval = Approval.objects.create(
        kind="revision",
        title=f"Revision {number} of {consumer}",
        digest=digest_of(definition.as_data()),
        cluster=consumer.cluster,
        consumer=consumer.name,
        team=consumer.team,
        requested_by=actor,
        reason=reason,
    )
    consumer.latest = revision = Revision.objects.create(
        consumer=consumer, number=number, data=definition.as_data(), approval=approval
    )
    follow(consumer)
    return revision


def _record(revision: Revision, action: str) -> None:
    approval = revision.approval
    chain.append(
        approval.requested_by,
        action,
        revision,
        consumer=approval.consumer,
        reason=approval.reason,
        details={"digest": approval.digest},
    )


def _owner(definition: Definition) -> Team:
    """The owning team, once every team that the definition names is known to exist."""
    team = Team.objects.filter(name=definition.owner.team or "").first()
    if team is None:
        raise ValidationError({"owner.team": "Name a team that an admin has added."})
    triage = definition.error_handling.dlt_owner
    if triage and not Team.objects.filter(name=triage).exists():
        raise ValidationError({"errorHandling.dltOwner": f"There is no team {triage}."})
    return team


def _free_group(cluster: Cluster, definition: Definition) -> Group:
    groups = Group.objects.select_for_update(no_key=True)
    group, _ = groups.get_or_create(cluster=cluster, name=definition.group_id)
    if owner := Consumer.objects.filter(group=group).first():
        raise claims.taken(Claim.Kind.GROUP, group.name, owner)
    return group


def _name_taken(definition: Definition) -> ValidationError:
    return ValidationError({"name": f"There is already a consumer called {definition.name}."})
