"""Other parties' agreement. A request cannot be approved, even by break-glass, without all."""

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission, Place, refusal
from controlplane.approvals import notices, services
from controlplane.approvals.models import Approval, Consent
from controlplane.approvals.subjects import Subject
from controlplane.audit import chain
from controlplane.errors import Conflict


def require(approval: Approval, team: Team | None, why: str) -> Consent:
    """For the transaction that asks. With no team, an admin must agree. `why` is a sentence with
    no payload in it. A party that is required twice answers once, for both reasons."""
    consent, is_new = approval.consents.get_or_create(team=team, defaults={"why": why})
    if is_new:
        notices.consent_asked(consent)
    elif why not in consent.why.splitlines():
        consent.why += f"\n{why}"
        consent.save()
    return consent


def answer_refusal(actor: User, consent: Consent) -> str | None:
    if consent.approval.is_by(actor):
        return f"This is your request, so someone else must answer for {consent.party}."
    place = Place(consent.team, consent.approval.cluster.environment)
    return refusal(actor, Permission.CONSENT, place)


@transaction.atomic
def agree(*, actor: User, consent: Consent, digest: str = "", comment: str = "") -> Consent:
    consent, subject = _answer(actor, consent, Consent.State.AGREED, comment)
    approval = consent.approval
    services.check_unchanged(approval, subject, digest)
    if not approval.consents.filter(state=Consent.State.PENDING).exists():
        notices.all_agreed(approval)
    _record(consent, subject)
    return consent


@transaction.atomic
def refuse(*, actor: User, consent: Consent, comment: str) -> Consent:
    """Sends the whole request back."""
    consent, subject = _answer(actor, consent, Consent.State.REFUSED, comment)
    if not comment.strip():
        raise ValidationError({"comment": "Say why, or what should change."})
    services.decline(consent.approval, subject, Approval.State.SENT_BACK, actor, comment)
    _record(consent, subject)
    services.record(consent.approval, subject)
    return consent


def _answer(
    actor: User, consent: Consent, state: Consent.State, comment: str
) -> tuple[Consent, Subject]:
    approval, subject = services.lock_pending(consent.approval)
    consent = approval.consents.get(pk=consent.pk)
    if reason := answer_refusal(actor, consent):
        raise PermissionDenied(reason)
    if not consent.is_pending:
        raise Conflict(f"{consent.decided_by} has already agreed.")
    consent.state, consent.comment = state, comment
    consent.decided_by, consent.decided_at = actor, timezone.now()
    consent.save()
    return consent, subject


def _record(consent: Consent, subject: Subject) -> None:
    agreed_by = consent.decided_by if consent.state == Consent.State.AGREED else None
    doubts = services.doubts(agreed_by, consent.approval) if agreed_by else {}
    chain.append(
        consent.decided_by,
        f"consent.{consent.state}",
        subject.row,
        consumer=consent.approval.consumer,
        reason=consent.comment,
        details={"for": consent.party, "digest": consent.approval.digest, **doubts},
    )
