"""Who held which role at a given time. It is worked out from the chain alone, so a role that was
slipped into the database does not show here, and one that was given cannot be hidden."""

from dataclasses import dataclass, replace
from datetime import datetime

from django import forms

from controlplane.accounts.models import User
from controlplane.audit import access
from controlplane.audit.models import AuditEvent
from controlplane.forms import MomentInput

_ACROSS_TEAMS = {"is_admin": "admin", "is_auditor": "auditor", "is_on_call": "on-call"}
_OF_ACCOUNTS = ("user.created", "user.changed")
_GRANTED, _REMOVED = "membership.granted", "membership.removed"


class RolesForm(forms.Form):
    at = forms.DateTimeField(label="At (UTC)", required=False, widget=MomentInput)
    person = forms.CharField(required=False)
    team = forms.CharField(required=False)


@dataclass(frozen=True)
class HeldRole:
    person: str
    team: str
    environment: str
    role: str
    since: datetime
    granted_by: str
    position: int
    is_active: bool = True


def held(
    actor: User, at: datetime | None = None, person: str = "", team: str = ""
) -> list[HeldRole]:
    """Roles across teams count in every team."""
    access.require_whole(actor)
    events = AuditEvent.objects.filter(action__in=[*_OF_ACCOUNTS, _GRANTED, _REMOVED])
    roles: dict[tuple[str, str], HeldRole] = {}
    active: dict[str, bool] = {}
    for event in (events.filter(at__lte=at) if at else events).order_by("pk").iterator():
        now = {name: _after(value) for name, value in event.details.items()}
        if event.action == _REMOVED:
            roles.pop(("membership", event.subject_id), None)
        elif event.action == _GRANTED:
            who, where = event.subject.partition(" ")[0], str(now.get("environment") or "")
            given = _given(event, who, event.team, where, str(now["role"]))
            roles["membership", event.subject_id] = given
        else:
            active[event.subject] = bool(now.get("is_active", active.get(event.subject, True)))
            for flag in now.keys() & _ACROSS_TEAMS:
                roles.pop((flag, event.subject), None)
                if now[flag]:
                    roles[flag, event.subject] = _given(
                        event, event.subject, "", "", _ACROSS_TEAMS[flag]
                    )
    found = (
        replace(role, is_active=active.get(role.person, True))
        for role in roles.values()
        if person.lower() in ("", role.person.lower()) and (not team or role.team in ("", team))
    )
    return sorted(found, key=lambda role: (role.person, role.team, role.environment, role.role))


def _given(event: AuditEvent, person: str, team: str, environment: str, role: str) -> HeldRole:
    return HeldRole(person, team, environment, role, event.at, event.actor, event.position)


def _after(value: object) -> object:
    return value["after"] if isinstance(value, dict) and "after" in value else value
