"""Makes revisions. Each function leaves the audit event to `Proposal.record`, which must come
last in the transaction."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError

from consumers import clearance, drift
from consumers.lag.models import Group
from consumers.lifecycle import ownership
from consumers.registry import claims, drafts
from consumers.registry.models import Claim, Consumer, Revision
from consumers.waivers.carrying import carried_into
from consumers.waivers.models import Waiver
from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, Place, refusal_in, require
from controlplane.approvals import services as approvals
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import subject_of
from controlplane.audit import chain
from controlplane.clusters.models import Cluster
from controlplane.digests import digest_of
from controlplane.errors import Conflict
from towpath.changes import changes_between
from towpath.definition import Definition

_API_PATHS = ("apply", "import", "review")


@dataclass(frozen=True)
class Proposal:
    revision: Revision
    replaced: Approval | None
    in_force: Revision | None

    def record(self, action: str = "", **details: Any) -> Revision:
        approval, is_first = self.revision.approval, self.revision.number == 1
        if self.replaced:
            approvals.record(self.replaced, subject_of(self.replaced))
        chain.append(
            approval.requested_by,
            action or ("consumer.registered" if is_first else "revision.proposed"),
            self.revision,
            consumer=approval.consumer,
            reason=approval.reason,
            details={"digest": approval.digest, **details, **self._changes()},
        )
        return self.revision

    def _changes(self) -> chain.Details:
        """From the revision in force, which is what its approval would change."""
        if not (approved := self.in_force):
            return {}
        changes = changes_between(approved.definition, self.revision.definition)
        return {change.path: chain.changed(change.before, change.after) for change in changes}


def propose_first(actor: User, definition: Definition, reason: str) -> Proposal:
    team = _owner(definition)
    if denied := refusal_in(actor, Permission.DEFINE, team):
        raise PermissionDenied(denied)
    _check_complete(definition)
    cluster = Cluster.objects.filter(name=definition.cluster or "").first()
    if cluster is None:
        raise ValidationError({"cluster": "Name a cluster that an admin has added."})
    require(actor, Permission.DEFINE, Place(team, cluster.environment))
    if definition.name in _API_PATHS:
        raise ValidationError({"name": "The API uses this word as a path. Choose another name."})
    if Consumer.objects.filter(name=definition.name).exists():
        raise _name_taken(definition)
    consumer, created = Consumer.objects.get_or_create(
        name=definition.name,
        defaults={"cluster": cluster, "team": team, "group": _free_group(cluster, definition)},
    )
    if not created:
        raise _name_taken(definition)
    return _propose(actor, consumer, definition, reason, [])


def propose_next(
    actor: User,
    consumer: Consumer,
    definition: Definition,
    reason: str,
    *,
    base: int = 0,
    waiver: Waiver | None = None,
) -> Proposal:
    """For a locked consumer. It takes the place of a revision that still waits.

    `base` is the number of the revision that the author started from: what was proposed since is
    merged in. Without it, a definition that would undo someone else's waiting change is refused.
    """
    latest = drafts.latest_of(consumer)
    require(actor, Permission.DEFINE, consumer)
    _owner(definition)
    _check_complete(definition)
    if definition.name != consumer.name:
        raise ValidationError({"name": f"A consumer keeps its name: {consumer}."})
    if definition.cluster != consumer.cluster.name:
        raise ValidationError({"cluster": f"A consumer keeps its cluster: {consumer.cluster}."})
    if base:
        definition = drafts.merged(consumer, definition, base)
    else:
        drafts.check_nothing_undone(actor, consumer, definition)
    stands = latest.approval.is_pending or latest == consumer.approved
    if stands and definition == latest.definition and not waiver:
        raise Conflict(f"Nothing differs from revision {latest.number}.")
    waivers = carried_into(consumer, definition) | ({waiver.rule: waiver} if waiver else {})
    return _propose(actor, consumer, definition, reason, list(waivers.values()))


def propose_return(actor: User, consumer: Consumer, earlier: Revision) -> Proposal:
    """For a locked consumer, and a caller that breaks the glass. The data and the waivers are that
    revision's own, so the digest is too."""
    reason, waivers = f"Returns to revision {earlier.number}.", list(earlier.waivers.all())
    return _propose(actor, consumer, earlier.definition, reason, waivers, returns_to=earlier)


def follow(consumer: Consumer) -> None:
    """Saves a locked consumer whose approved or latest revision has changed."""
    claims.stake(consumer)
    if consumer.group.name != consumer.definition.group_id:
        consumer.group = _free_group(consumer.cluster, consumer.definition)
    if consumer.approved:
        consumer.team = _owner(consumer.definition)
    clearance.follow(consumer)
    drift.follow(consumer)
    consumer.save()


def digest(data: dict[str, Any], waivers: list[Waiver]) -> str:
    """Of all that an approver agrees to. It takes a definition as stored, which stays the same
    when a later release adds a key."""
    terms = {waiver.rule: waiver.terms for waiver in waivers}
    return digest_of(data | ({"waivers": terms} if terms else {}))


def _propose(
    actor: User,
    consumer: Consumer,
    definition: Definition,
    reason: str,
    waivers: list[Waiver],
    *,
    returns_to: Revision | None = None,
) -> Proposal:
    if consumer.retired_at:
        raise Conflict(f"{consumer} is retired, so it cannot be changed.")
    claims.check_not_a_source(consumer, definition)
    owner = _owner(definition)
    ownership.prepare(actor, consumer, owner)
    handover = "" if owner == consumer.team else f", handed over by {consumer.team}"
    previous = consumer.latest
    number = previous.number + 1 if previous else 1
    data = returns_to.data if returns_to else definition.as_data()
    approval = approvals.request(
        kind="revision",
        title=f"Revision {number} of {consumer}{handover}",
        digest=digest(data, waivers),
        cluster=consumer.cluster,
        consumer=consumer.name,
        team=owner,
        requested_by=actor,
        reason=reason,
        notify=not returns_to,
    )
    consumer.latest = revision = Revision.objects.create(
        consumer=consumer, number=number, data=data, approval=approval
    )
    for waiver in waivers:
        revision.waivers.create(asked_by=waiver.asked_by, **waiver.terms)
    follow(consumer)
    replaced = previous.approval if previous and previous.approval.is_pending else None
    if replaced:
        approvals.close(replaced, Approval.State.WITHDRAWN, actor, drafts.replaced_by(number))
    approvals.name_coauthors(approval, drafts.authors_of(revision))
    return Proposal(revision, replaced, consumer.approved)


def _check_complete(definition: Definition) -> None:
    """A file of an observed consumer may lack these, and still be reviewed."""
    lacking = {}
    if not definition.topics:
        lacking["topics"] = "Name the topics that it reads."
    if not definition.group_id:
        lacking["groupId"] = "Name its consumer group."
    if lacking:
        raise ValidationError(lacking)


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
    if owner := Consumer.objects.filter(group=group, retired_at=None).first():
        raise claims.taken(Claim.Kind.GROUP, group.name, owner)
    return group


def _name_taken(definition: Definition) -> ValidationError:
    return ValidationError({"name": f"There is already a consumer called {definition.name}."})
