"""Who held which role at a given time. It is worked out from the chain alone, so a role that was
slipped into the database does not show here, and one that was given cannot be hidden."""

from dataclasses import dataclass
from datetime import datetime

from django import forms

from controlplane.accounts.models import User
from controlplane.accounts.roles import CHANGED
from controlplane.audit import access
from controlplane.audit.models import AuditEvent
from controlplane.forms import MomentField, MomentInput

_READ = ("subject", "details", "at", "actor", "position")


class RolesForm(forms.Form):
    at = MomentField(label="At (UTC)", required=False, widget=MomentInput)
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


def held(
    actor: User, at: datetime | None = None, person: str = "", team: str = ""
) -> list[HeldRole]:
    """Roles across teams count in every team."""
    access.require_whole(actor)
    events = AuditEvent.objects.filter(action=CHANGED).order_by("pk")
    roles: dict[tuple[str, str, str, str], HeldRole] = {}
    events = events.filter(at__lte=at) if at else events
    for subject, details, *given in events.values_list(*_READ).iterator():
        role, place = details["role"], (subject, details["team"], details["environment"])
        roles.pop((*place, role["before"]), None)
        if role["after"]:
            key = (*place, role["after"])
            roles[key] = HeldRole(*key, *given)
    return [
        role
        for _, role in sorted(roles.items())
        if person.lower() in ("", role.person.lower()) and (not team or role.team in ("", team))
    ]
