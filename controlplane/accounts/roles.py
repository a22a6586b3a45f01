"""The one place where roles change. Each change is one audit event about the person:

    role.changed  {"team": "payments", "environment": "", "role": {"before": "", "after": "view"}}

An empty role is none, and an empty environment is all of them. With an empty team, the role is
one across teams. So whoever replays these events, ending each `before` and beginning each `after`,
knows who held what at any time. Deactivating a person ends their roles in the same way.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from django.db import connection

from controlplane.accounts.models import ENVIRONMENTS, AcrossTeams, Team, User
from controlplane.audit import chain

CHANGED = "role.changed"


class Change(NamedTuple):
    user: User
    team: str
    environment: str
    before: str
    after: str


def take_turn() -> None:
    """Puts changes to access in order until the transaction ends, so that each `before` is true
    and two admins cannot demote each other at once."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('towpath.access'))")


def assign(user: User, team: Team, roles: Mapping[str, str]) -> list[Change]:
    """Makes these, by environment, the person's only roles in the team."""
    wanted = {environment: role for environment, role in roles.items() if role}
    if len(wanted) == len(ENVIRONMENTS) and len(set(wanted.values())) == 1:
        wanted = {"": wanted[ENVIRONMENTS[0]]}
    rows = user.memberships.filter(team=team)
    held = dict(rows.values_list("environment", "role"))
    rows.exclude(environment__in=wanted).delete()
    changes = []
    for environment in sorted(held | wanted):
        before, after = held.get(environment, ""), wanted.get(environment, "")
        if before != after:
            changes.append(Change(user, team.name, environment, before, after))
            if after:
                user.memberships.update_or_create(
                    team=team, environment=environment, defaults={"role": after}
                )
    vars(user).pop("roles", None)
    return changes


def assign_only(user: User, roles: Mapping[Team, Mapping[str, str]]) -> list[Change]:
    """Also takes the person out of every other team."""
    teams = sorted({*roles, *Team.objects.filter(memberships__user=user)}, key=str)
    return [change for team in teams for change in assign(user, team, roles.get(team, {}))]


def assign_across(user: User, flags: Mapping[str, bool]) -> list[Change]:
    """Sets those of the roles across teams that `flags` names. The caller saves the person."""
    changes = []
    for role in AcrossTeams:
        held = getattr(user, role.flag)
        if flags.get(role.flag, held) != held:
            setattr(user, role.flag, not held)
            before, after = (role.value, "") if held else ("", role.value)
            changes.append(Change(user, "", "", before, after))
    return changes


def record(actor: User | None, changes: Iterable[Change], reason: str = "") -> None:
    for user, team, environment, before, after in changes:
        role = {"before": before, "after": after}
        details = {"team": team, "environment": environment, "role": role}
        chain.append(actor, CHANGED, user, reason=reason, details=details)
