"""Who may do what, and where. Pages, the API and tasks all ask here."""

from enum import Enum
from typing import Literal, NamedTuple, Protocol, overload

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from controlplane.accounts.models import ENVIRONMENTS, Role, Scope, Team, User, environments
from controlplane.clusters.models import Cluster


class Permission(Enum):
    """What it allows, the least team role that has it, whether on-call has it, and the scope that
    a token needs for it."""

    READ_PAYLOADS = ("see payloads and error messages", Role.VIEW, True, Scope.PAYLOADS)
    OPERATE = ("pause, resume, skip or ask for a replay", Role.OPERATE, True, Scope.OPERATE)
    TRIAGE = ("assign, note, discard or restore", Role.OPERATE, True, Scope.OPERATE)
    ANSWER_ALERTS = ("answer alerts", Role.OPERATE, True, Scope.OPERATE)
    MANAGE_CHANNELS = ("change where alerts are sent", Role.OPERATE, False, Scope.DEFINE)
    DEFINE = ("change consumers", Role.OPERATE, False, Scope.DEFINE)
    APPROVE = ("approve or send back", Role.APPROVE, False, Scope.APPROVE)
    CONSENT = ("agree or refuse", Role.APPROVE, False, Scope.APPROVE)
    BREAK_GLASS = ("break the glass", Role.OPERATE, True, Scope.APPROVE)
    REVIEW_BREAK_GLASS = ("review a use of break-glass", Role.APPROVE, False, Scope.APPROVE)
    ALLOW_BREAK_GLASS = ("allow or forbid break-glass", Role.ADMINISTER, False, Scope.ADMINISTER)
    PURGE = ("purge payloads", Role.APPROVE, False, Scope.OPERATE)
    MANAGE_TEAM = ("change members", Role.ADMINISTER, False, Scope.ADMINISTER)
    GRANT = ("let others see payloads", Role.ADMINISTER, False, Scope.ADMINISTER)
    ADMINISTER = ("manage people, teams and clusters", None, False, Scope.ADMINISTER)

    def __init__(self, deed: str, role: Role | None, on_call: bool, scope: Scope) -> None:
        self.deed = deed
        self.roles = Role.values[Role.values.index(role) :] if role else []
        self.on_call = on_call
        self.scope = scope


class Owned(Protocol):
    """Such as a consumer, an approval or an alert."""

    @property
    def team(self) -> Team | None: ...

    @property
    def cluster(self) -> Cluster: ...


class Place(NamedTuple):
    team: Team | str | None
    """None for what no team owns."""
    environment: str


EVERY_ENVIRONMENT = ""
EVERYWHERE = Place(None, EVERY_ENVIRONMENT)

Where = Owned | Place
"""A team alone will not do, since a role in it may differ by environment."""


@overload
def refusal(actor: User, permission: Literal[Permission.ADMINISTER]) -> str | None: ...
@overload
def refusal(actor: User, permission: Permission, where: Where) -> str | None: ...
def refusal(actor: User, permission: Permission, where: Where | None = None) -> str | None:
    """Why the actor may not, or None if they may."""
    where = _stated(permission, where)
    team = str(where.team or "")
    if reason := bar(actor, permission) or _beyond_token(actor, where):
        return reason
    if actor.is_admin or (actor.is_on_call and permission.on_call):
        return None
    if not team or not permission.roles:
        return f"Only an admin can {permission.deed}."
    held = {name for name, role in actor.roles.get(team, {}).items() if role in permission.roles}
    if len(held) == len(ENVIRONMENTS):
        return None
    if held:
        if held.issuperset(environments(environment := _environment(where))):
            return None
        team += f" for {environment or 'every environment'}"
    alternative = ", or to be on-call" if permission.on_call else ""
    return f"To {permission.deed}, you need the {permission.roles[0]} role in {team}{alternative}."


@overload
def require(actor: User, permission: Literal[Permission.ADMINISTER]) -> None: ...
@overload
def require(actor: User, permission: Permission, where: Where) -> None: ...
def require(actor: User, permission: Permission, where: Where | None = None) -> None:
    if reason := refusal(actor, permission, _stated(permission, where)):
        raise PermissionDenied(reason)


def bar(actor: User, permission: Permission) -> str | None:
    """Why no role and no grant could let the actor."""
    if not actor.is_active:
        return "This account is deactivated."
    if actor.is_auditor:
        return f"Auditors cannot {permission.deed}."
    return scope_refusal(actor, permission)


def scope_refusal(actor: User, permission: Permission) -> str | None:
    if actor.token and permission.scope not in actor.token.scopes:
        return f"To {permission.deed}, a token needs the {permission.scope} scope."
    return None


def token_refusal(actor: User, permission: Permission, where: Where) -> str | None:
    """For what a person may do whatever their roles, such as withdrawing their own request."""
    return scope_refusal(actor, permission) or _beyond_token(actor, where)


def refusal_in(actor: User, permission: Permission, team: Team | str) -> str | None:
    """Why the actor may not in any environment. It decides what a page offers, and no more."""
    reasons = [refusal(actor, permission, Place(team, name)) for name in ENVIRONMENTS]
    return reasons[0] if all(reasons) else None


def refusal_everywhere(actor: User, permission: Permission) -> str | None:
    """Why the actor may not in any team, or None if they may in some."""
    if any(not refusal_in(actor, permission, team) for team in _teams_near(actor)):
        return None
    return refusal_in(actor, permission, "a team")


def teams_where(actor: User, permission: Permission) -> list[Team]:
    """Those in which the actor may, in some environment."""
    return [team for team in Team.objects.all() if not refusal_in(actor, permission, team)]


def within(
    actor: User, permission: Permission, team: str = "team__name", cluster: str = "cluster"
) -> Q:
    """`refusal` as a filter, given the paths from a row to its team's name and to its cluster."""
    if not refusal(actor, permission, EVERYWHERE):
        return Q(pk__isnull=False)
    allowed = Q(pk__in=[])
    for name in ENVIRONMENTS:
        here = Q(**{f"{cluster}__environment": name})
        if not refusal(actor, permission, Place(None, name)):
            allowed |= here
        elif teams := [
            each for each in _teams_near(actor) if not refusal(actor, permission, Place(each, name))
        ]:
            allowed |= here & Q(**{f"{team}__in": teams})
    return allowed


def within_token(actor: User) -> Q:
    """A token's limits as a filter, for owned rows."""
    limits = (
        {"team": actor.token.team, "cluster__environment": actor.token.environment}
        if actor.token
        else {}
    )
    return Q(**{path: value for path, value in limits.items() if value})


def _stated(permission: Permission, where: Where | None) -> Where:
    if where is None and permission.roles:
        raise TypeError(f"{permission.name} depends on the team and the environment.")
    return where or EVERYWHERE


def _environment(where: Where) -> str:
    """It may cost a query, so it is asked only where the answer depends on it."""
    return where.environment if isinstance(where, Place) else where.cluster.environment


def _teams_near(actor: User) -> list[str]:
    return [actor.token.team.name] if actor.token and actor.token.team else list(actor.roles)


def _beyond_token(actor: User, where: Where) -> str | None:
    if (token := actor.token) is None:
        return None
    if token.team and token.team.name != str(where.team or ""):
        return f"This token is only for {token.team}."
    if token.environment and token.environment != _environment(where):
        return f"This token is only for {token.environment}."
    return None
