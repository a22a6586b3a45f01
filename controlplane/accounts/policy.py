"""Who may do what. Pages, the API and tasks all ask here."""

from enum import Enum

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from controlplane.accounts.models import Role, Team, User


class Permission(Enum):
    """What it allows, the least team role that has it, and whether on-call has it."""

    READ_PAYLOADS = ("see payloads and error messages", Role.VIEW, True)
    OPERATE = ("pause, resume, skip or ask for a replay", Role.OPERATE, True)
    TRIAGE = ("assign, note, discard or restore", Role.OPERATE, True)
    ANSWER_ALERTS = ("answer alerts", Role.OPERATE, True)
    MANAGE_CHANNELS = ("change where alerts are sent", Role.OPERATE, False)
    DEFINE = ("change consumers", Role.OPERATE, False)
    APPROVE = ("approve or send back", Role.APPROVE, False)
    CONSENT = ("agree or refuse", Role.APPROVE, False)
    BREAK_GLASS = ("break the glass", Role.OPERATE, True)
    REVIEW_BREAK_GLASS = ("review a use of break-glass", Role.APPROVE, False)
    ALLOW_BREAK_GLASS = ("allow or forbid break-glass", Role.ADMINISTER, False)
    PURGE = ("purge payloads", Role.APPROVE, False)
    MANAGE_TEAM = ("change members", Role.ADMINISTER, False)
    GRANT = ("let others see payloads", Role.ADMINISTER, False)
    ADMINISTER = ("manage people, teams and clusters", None, False)

    def __init__(self, deed: str, role: Role | None, on_call: bool) -> None:
        self.deed = deed
        self.roles = Role.values[Role.values.index(role) :] if role else []
        self.on_call = on_call


def refusal(actor: User, permission: Permission, team: Team | str | None = None) -> str | None:
    """Why the actor may not, or None if they may."""
    if not actor.is_active:
        return "This account is deactivated."
    if actor.is_auditor:
        return f"Auditors cannot {permission.deed}."
    if actor.is_admin or (actor.is_on_call and permission.on_call):
        return None
    if team is None or not permission.roles:
        return f"Only an admin can {permission.deed}."
    if actor.roles.get(str(team)) in permission.roles:
        return None
    alternative = ", or to be on-call" if permission.on_call else ""
    return f"To {permission.deed}, you need the {permission.roles[0]} role in {team}{alternative}."


def refusal_everywhere(actor: User, permission: Permission) -> str | None:
    """Why the actor may not in any team, or None if they may in some."""
    if any(not refusal(actor, permission, team) for team in actor.roles):
        return None
    return refusal(actor, permission, "a team")


def require(actor: User, permission: Permission, team: Team | str | None = None) -> None:
    if reason := refusal(actor, permission, team):
        raise PermissionDenied(reason)


def within_teams(actor: User, permission: Permission) -> Q:
    """`refusal` as a filter, for rows that have a `team`."""
    if not refusal(actor, permission):
        return Q()
    roles = permission.roles if actor.is_active and not actor.is_auditor else []
    return Q(team__in=actor.memberships.filter(role__in=roles).values("team"))


def teams_where(actor: User, permission: Permission) -> list[Team]:
    return [team for team in Team.objects.all() if not refusal(actor, permission, team)]
