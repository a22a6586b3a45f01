"""Asking, approving, sending back and expiring."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, refusal, token_refusal
from controlplane.approvals import notices
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject, subject_of, subject_type
from controlplane.audit import chain
from controlplane.clusters.models import Cluster
from controlplane.errors import Conflict

EXPIRED = "This request has expired. Ask again."


def request(
    *,
    kind: str,
    title: str,
    digest: str,
    cluster: Cluster,
    consumer: str,
    team: Team,
    requested_by: User,
    reason: str,
    notify: bool = True,
) -> Approval:
    """For the transaction that makes the subject, which also checks the right to ask and writes
    the audit event. Approvers hear of it only if that commits."""
    now = timezone.now()
    approval = Approval.objects.create(
        kind=kind,
        title=title,
        digest=digest,
        cluster=cluster,
        consumer=consumer,
        team=team,
        requested_by=requested_by,
        requested_at=now,
        expires_at=now + subject_type(kind).lifetime,
        reason=reason,
    )
    if notify:
        notices.asked(approval)
    return approval


def name_coauthors(approval: Approval, people: Iterable[User]) -> None:
    approval.coauthors = sorted({*approval.coauthors, *(person.pk for person in people)})
    approval.save(update_fields=["coauthors"])


def approval_refusal(actor: User, approval: Approval) -> str | None:
    if actor == approval.requested_by and not approval.cluster.allow_self_approval:
        return "You asked for this, so a second person must approve it."
    if reason := refusal(actor, Permission.APPROVE, approval):
        return reason
    if approval.is_by(actor) and not approval.cluster.allow_self_approval:
        return "A change or a waiver of yours is part of this, so someone else must approve it."
    return None


def send_back_refusal(actor: User, approval: Approval) -> str | None:
    if actor == approval.requested_by:
        asking = Permission.DEFINE if approval.kind == "revision" else Permission.OPERATE
        return token_refusal(actor, asking, approval)
    return refusal(actor, Permission.APPROVE, approval)


def obstacle(approval: Approval, subject: Subject) -> str | None:
    """Why nobody can approve a pending request now."""
    if awaited := approval.awaited:
        return f"It waits for {awaited} to agree."
    return subject.obstacle()


@transaction.atomic
def approve(*, actor: User, approval: Approval, digest: str = "", comment: str = "") -> Approval:
    """`digest`, if given, is that of what the approver looked at."""
    approval, subject = lock_pending(approval)
    if reason := approval_refusal(actor, approval):
        raise PermissionDenied(reason)
    approval.self_approved = approval.is_by(actor)
    grant(approval, subject, actor, digest, comment)
    notices.decided(approval)
    record(approval, subject)
    return approval


@transaction.atomic
def send_back(*, actor: User, approval: Approval, comment: str) -> Approval:
    """Sending back one's own request withdraws it."""
    approval, subject = lock_pending(approval)
    if reason := send_back_refusal(actor, approval):
        raise PermissionDenied(reason)
    if not comment.strip():
        raise ValidationError({"comment": "Say why, or what should change."})
    own = actor == approval.requested_by
    state = Approval.State.WITHDRAWN if own else Approval.State.SENT_BACK
    decline(approval, subject, state, actor, comment)
    record(approval, subject)
    return approval


@transaction.atomic
def expire(approval: Approval) -> None:
    approval, subject = _lock(approval)
    if approval.is_overdue:
        decline(approval, subject, Approval.State.EXPIRED, None, "")
        record(approval, subject)


# The steps of a decision, for services that hold the subject's lock and end with `record`.


def lock_pending(approval: Approval) -> tuple[Approval, Subject]:
    approval, subject = _lock(approval)
    if approval.is_overdue or approval.state == Approval.State.EXPIRED:
        raise Conflict(EXPIRED)
    if not approval.is_pending:
        raise Conflict(f"This was already {approval.get_state_display().lower()}.")
    return approval, subject


def check_unchanged(approval: Approval, subject: Subject, seen: str) -> None:
    if subject.digest() != approval.digest or seen not in ("", approval.digest):
        raise Conflict("This is not what was asked for: its digest differs. Ask again.")


def grant(approval: Approval, subject: Subject, actor: User, seen: str, comment: str) -> None:
    check_unchanged(approval, subject, seen)
    if problem := obstacle(approval, subject):
        raise Conflict(problem)
    if subject.time_to_start:
        approval.start_by = timezone.now() + subject.time_to_start
    close(approval, Approval.State.APPROVED, actor, comment)
    subject.on_approved()


def decline(
    approval: Approval, subject: Subject, state: Approval.State, actor: User | None, comment: str
) -> None:
    close(approval, state, actor, comment)
    subject.on_declined()
    notices.decided(approval)


def close(approval: Approval, state: Approval.State, actor: User | None, comment: str) -> None:
    approval.state, approval.comment = state, comment
    approval.decided_by, approval.decided_at = actor, timezone.now()
    approval.save()


def record(approval: Approval, subject: Subject) -> None:
    flags = {flag: True for flag in ("self_approved", "broke_glass") if getattr(approval, flag)}
    if approval.state == Approval.State.APPROVED and approval.decided_by:
        flags |= doubts(approval.decided_by, approval)
    chain.append(
        approval.decided_by,
        f"{approval.kind}.{approval.state}",
        subject.row,
        consumer=approval.consumer,
        reason=approval.comment,
        details={
            "requested_by": approval.requested_by.username,
            "digest": approval.digest,
            "state": chain.changed(Approval.State.PENDING, approval.state),
            **flags,
        },
    )


def doubts(second: User, approval: Approval) -> dict[str, bool]:
    """Flags an audit event whose second person may not be one: an admin who chose someone's
    password could have acted as both."""
    authors = [approval.requested_by, *User.objects.filter(pk__in=approval.coauthors)]
    return {"shared_password": True} if any(map(second.may_be, authors)) else {}


def _lock(approval: Approval) -> tuple[Approval, Subject]:
    subject_of(approval).lock()
    approval = Approval.objects.select_for_update(no_key=True).get(pk=approval.pk)
    return approval, subject_of(approval)
