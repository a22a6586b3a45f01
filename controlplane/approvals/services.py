from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, refusal
from controlplane.approvals.models import Approval
from controlplane.approvals.subjects import Subject, subject_of
from controlplane.audit import chain
from controlplane.errors import Conflict


def approval_refusal(actor: User, approval: Approval) -> str | None:
    if actor == approval.requested_by and not approval.cluster.allow_self_approval:
        return "You asked for this, so a second person must approve it."
    if reason := refusal(actor, Permission.APPROVE, approval.team):
        return reason
    if not approval.cluster.allow_self_approval and actor in subject_of(approval).coauthors():
        return "A change or a waiver of yours is part of this, so someone else must approve it."
    return None


def send_back_refusal(actor: User, approval: Approval) -> str | None:
    if actor == approval.requested_by:
        return None
    return refusal(actor, Permission.APPROVE, approval.team)


@transaction.atomic
def approve(*, actor: User, approval: Approval, digest: str = "", comment: str = "") -> Approval:
    """`digest`, if given, is that of what the approver looked at."""
    approval, subject = _lock_pending(approval)
    if reason := approval_refusal(actor, approval):
        raise PermissionDenied(reason)
    if subject.digest() != approval.digest or digest not in ("", approval.digest):
        raise Conflict("This is not what was asked for: its digest differs. Ask again.")
    if obstacle := subject.obstacle():
        raise Conflict(obstacle)
    approval.self_approved = actor in {approval.requested_by, *subject.coauthors()}
    close(approval, Approval.State.APPROVED, actor, comment)
    subject.on_approved()
    record(approval, subject)
    return approval


@transaction.atomic
def send_back(*, actor: User, approval: Approval, comment: str) -> Approval:
    """Sending back one's own request withdraws it."""
    approval, subject = _lock_pending(approval)
    if reason := send_back_refusal(actor, approval):
        raise PermissionDenied(reason)
    if not comment:
        raise ValidationError({"comment": "Say why, or what should change."})
    own = actor == approval.requested_by
    close(approval, Approval.State.WITHDRAWN if own else Approval.State.SENT_BACK, actor, comment)
    subject.on_declined()
    record(approval, subject)
    return approval


def close(approval: Approval, state: Approval.State, actor: User, comment: str) -> None:
    """For a service that holds the subject's lock, and will `record` this."""
    approval.state, approval.comment = state, comment
    approval.decided_by, approval.decided_at = actor, timezone.now()
    approval.save()


def record(approval: Approval, subject: Subject) -> None:
    details: chain.Details = {
        "requested_by": approval.requested_by.username,
        "digest": approval.digest,
    }
    if approval.self_approved:
        details["self_approved"] = True
    chain.append(
        approval.decided_by,
        f"{approval.kind}.{approval.state}",
        subject.row,
        consumer=approval.consumer,
        reason=approval.comment,
        details=details,
    )


def _lock_pending(approval: Approval) -> tuple[Approval, Subject]:
    subject_of(approval).lock()
    approval = Approval.objects.select_for_update(no_key=True).get(pk=approval.pk)
    if not approval.is_pending:
        raise Conflict(f"This was already {approval.get_state_display().lower()}.")
    return approval, subject_of(approval)
