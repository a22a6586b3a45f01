"""Who hears of a request, and what they hear. Reasons and comments could quote a payload, so
they stay behind the link."""

from controlplane.accounts.models import Team, User
from controlplane.accounts.policy import Permission
from controlplane.alerts.notices import post
from controlplane.approvals.models import Approval, Consent
from controlplane.wording import span


def asked(approval: Approval) -> None:
    _tell_approvers(approval, approval.team, "approval-needed", _asking(approval))


def consent_asked(consent: Consent) -> None:
    prose = f"{_asking(consent.approval)}\nIt needs {consent.party} to agree. {consent.why}"
    _tell_approvers(consent.approval, consent.team, "consent-needed", prose)


def all_agreed(approval: Approval) -> None:
    prose = "Everyone else has agreed, so it can be approved now."
    people = [approval.requested_by, *_approvers(approval, approval.team)]
    _tell(approval, approval.team, people, "ready-to-approve", prose)


def decided(approval: Approval) -> None:
    if approval.decided_by != approval.requested_by:
        verb = approval.get_state_display().capitalize()
        by = f"{verb} by {approval.decided_by}" if approval.decided_by else "Nobody decided in time"
        prose = f"{by}. {approval.requested_by} had asked for it."
        _tell(approval, approval.team, [approval.requested_by], approval.state, prose)


def glass_broken(approval: Approval) -> None:
    prose = (
        f"{approval.requested_by} approved it alone, as an emergency. "
        f"It stays flagged until an approver in {approval.team} reviews it."
    )
    _tell_approvers(approval, approval.team, "break-glass", prose)


def _asking(approval: Approval) -> str:
    lifetime = span((approval.expires_at - approval.requested_at).total_seconds())
    return f"Asked by {approval.requested_by}. It expires after {lifetime}."


def _approvers(approval: Approval, team: Team | None) -> list[User]:
    """Admins hear only where the team has nobody else who could decide."""
    others = User.objects.filter(is_active=True, is_auditor=False)
    others = others.exclude(pk=approval.requested_by_id)
    members = others.filter(
        memberships__team=team,
        memberships__role__in=Permission.APPROVE.roles,
        memberships__environment__in=["", approval.cluster.environment],
    )
    return list(members) or list(others.filter(is_admin=True))


def _tell_approvers(approval: Approval, team: Team | None, event: str, prose: str) -> None:
    _tell(approval, team, _approvers(approval, team), event, prose)


def _tell(
    approval: Approval, team: Team | None, people: list[User], event: str, prose: str
) -> None:
    heading = "Break-glass" if approval.broke_glass else event.replace("-", " ").capitalize()
    environment = approval.cluster.environment
    post(
        team=team,
        people=people,
        title=f"{heading}: {approval.kind} of {approval.consumer} ({environment})",
        prose=f"{approval}.\n{prose}",
        url=approval.get_absolute_url(),
        is_urgent=approval.broke_glass,
        facts={
            "event": str(event),
            "kind": approval.kind,
            "cluster": approval.cluster.name,
            "consumer": approval.consumer,
            "team": approval.team.name,
        },
    )
