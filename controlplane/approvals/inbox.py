"""What waits for one person, as a query: the navigation counts it on every page."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, within
from controlplane.approvals.models import Approval, Consent

UNREVIEWED = Q(broke_glass=True, review=None)


def waiting_for(person: User) -> QuerySet[Approval]:
    """What they can approve, agree to or review. For an auditor, all unreviewed break-glass."""
    if person.is_auditor:
        return Approval.objects.filter(UNREVIEWED)
    unanswered = Consent.objects.filter(state=Consent.State.PENDING)
    answerable = unanswered.filter(within(person, Permission.CONSENT, cluster="approval__cluster"))
    not_theirs = ~Q(requested_by=person) & ~Q(coauthors__contains=[person.pk])
    to_agree = not_theirs & Q(pk__in=answerable.values("approval"))
    to_approve = (
        within(person, Permission.APPROVE)
        & (not_theirs | Q(cluster__allow_self_approval=True))
        & ~Q(pk__in=unanswered.values("approval"))
    )
    to_review = within(person, Permission.REVIEW_BREAK_GLASS) & ~Q(decided_by=person)
    is_open = Q(state=Approval.State.PENDING, expires_at__gt=timezone.now())
    return Approval.objects.filter((is_open & (to_agree | to_approve)) | (UNREVIEWED & to_review))
