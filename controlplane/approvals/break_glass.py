"""A requester's own approval, for an emergency with nobody awake, and its review afterwards."""

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Owned, Permission, refusal
from controlplane.approvals import notices, services
from controlplane.approvals.models import Approval, BreakGlassReview
from controlplane.approvals.subjects import Subject, subject_of
from controlplane.audit import chain
from controlplane.errors import Conflict


def team_refusal(actor: User, owned: Owned) -> str | None:
    if (team := owned.team) and not team.allow_break_glass:
        return f"{team} does not allow break-glass. Its administrators can, on the team's page."
    return refusal(actor, Permission.BREAK_GLASS, owned)


def use_refusal(actor: User, approval: Approval, subject: Subject) -> str | None:
    if actor != approval.requested_by:
        return f"Only {approval.requested_by}, who asked for this, can break the glass."
    return team_refusal(actor, approval) or subject.break_glass_refusal()


@transaction.atomic
def use(*, actor: User, approval: Approval, reason: str, digest: str = "") -> Approval:
    approval, subject = grant(actor, approval, reason, digest)
    services.record(approval, subject)
    return approval


def grant(actor: User, approval: Approval, reason: str, seen: str = "") -> tuple[Approval, Subject]:
    """Leaves the audit event to the caller."""
    approval, subject = services.lock_pending(approval)
    if denied := use_refusal(actor, approval, subject):
        raise PermissionDenied(denied)
    if not reason.strip():
        raise ValidationError({"reason": "Say why this cannot wait for a second person."})
    approval.broke_glass = True
    services.grant(approval, subject, actor, seen, reason)
    notices.glass_broken(approval)
    return approval, subject


def review_refusal(actor: User, approval: Approval) -> str | None:
    if actor == approval.decided_by:
        return "You broke the glass, so someone else must review it."
    return refusal(actor, Permission.REVIEW_BREAK_GLASS, approval)


@transaction.atomic
def review(*, actor: User, approval: Approval, comment: str) -> Approval:
    approval = Approval.objects.select_for_update(no_key=True).get(pk=approval.pk)
    if not approval.broke_glass:
        raise Conflict("Nobody broke the glass for this.")
    if reason := review_refusal(actor, approval):
        raise PermissionDenied(reason)
    if not approval.is_unreviewed:
        raise Conflict(f"{approval.review.reviewed_by} has already reviewed this.")
    if not comment.strip():
        raise ValidationError({"comment": "Say what you checked, and what you found."})
    BreakGlassReview.objects.create(approval=approval, reviewed_by=actor, comment=comment)
    chain.append(
        actor,
        "break-glass.reviewed",
        subject_of(approval).row,
        consumer=approval.consumer,
        reason=comment,
        details={
            "broken_by": approval.requested_by.username,
            "digest": approval.digest,
            **services.doubts(actor, approval),
        },
    )
    return approval
