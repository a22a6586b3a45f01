"""Turns the identity provider's groups into accounts and roles."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from controlplane.accounts import roles, services, tokens
from controlplane.accounts.models import (
    AcrossTeams,
    GroupMapping,
    Role,
    Team,
    Token,
    User,
    environments,
)
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain
from controlplane.errors import Conflict

_LONGEST_STEM = 140


@dataclass
class _Effects:
    """What is still to be recorded, since the audit log is locked last."""

    changes: list[roles.Change] = field(default_factory=list)
    revoked: list[Token] = field(default_factory=list)

    def record(self, actor: User | None, reason: str) -> None:
        roles.record(actor, self.changes, reason)
        tokens.record_revoked(actor, self.revoked)


@transaction.atomic
def add(
    *, actor: User, group: str, role: str, team: Team | None = None, environment: str = ""
) -> GroupMapping:
    require(actor, Permission.ADMINISTER)
    if role in Role.values and team is None:
        raise ValidationError({"team": f"Say in which team they {role}."})
    if role in AcrossTeams.values and (team or environment):
        raise ValidationError({"role": f"{role.capitalize()} takes no team or environment."})
    return _add(actor, GroupMapping(group=group, role=role, team=team, environment=environment))


@transaction.atomic
def add_first_admins(*, group: str) -> GroupMapping:
    """For whoever runs the server, who needs no permission."""
    return _add(None, GroupMapping(group=group, role=AcrossTeams.ADMIN.value), services.BY_COMMAND)


@transaction.atomic
def remove(*, actor: User, mapping: GroupMapping) -> None:
    require(actor, Permission.ADMINISTER)
    roles.take_turn()
    if GroupMapping.objects.filter(pk=mapping.pk).delete()[0]:
        _follow(actor, "mapping.removed", mapping)


def admit(*, identity: str, name: str, groups: Iterable[str]) -> User:
    """The account of someone whom the provider has just vouched for, with the roles that their
    groups give. What they have lost stays lost, even if they are then turned away."""
    with transaction.atomic():
        user, is_mapped = _follow_provider(identity, name, sorted(set(groups)))
    if user and not user.is_active:
        raise PermissionDenied("This account is deactivated. Ask an admin.")
    if user is None or not is_mapped:
        raise PermissionDenied("None of your groups gives access to Towpath. Ask an admin.")
    return user


def _add(actor: User | None, mapping: GroupMapping, reason: str = "") -> GroupMapping:
    roles.take_turn()
    terms = chain.values(mapping, ("group", "role", "team", "environment"))
    if GroupMapping.objects.filter(**terms).exists():
        raise Conflict(f"{mapping} has this mapping already.")
    mapping.full_clean()
    mapping.save()
    _follow(actor, "mapping.added", mapping, reason)
    return mapping


def _follow(actor: User | None, action: str, mapping: GroupMapping, reason: str = "") -> None:
    """A mapping takes effect at once, by the groups that each person last signed in with."""
    had_an_admin, effects = services.has_an_admin(), _Effects()
    members = User.objects.filter(groups__contains=[mapping.group], is_active=True)
    for user in members.select_for_update(no_key=True).order_by("pk"):
        _apply(user, effects)
    if had_an_admin and not services.has_an_admin():
        raise Conflict("That would leave no admin. Make someone else an admin first.")
    details = {"team": str(mapping.team or ""), **chain.values(mapping, ("environment", "role"))}
    chain.append(actor, action, mapping, reason=reason, details=details)
    effects.record(actor, f"A mapping of {mapping} changed.")


def _follow_provider(identity: str, name: str, groups: list[str]) -> tuple[User | None, bool]:
    roles.take_turn()
    is_mapped = GroupMapping.objects.filter(group__in=groups).exists()
    known = User.objects.select_for_update(no_key=True).filter(identity=identity).first()
    if not (known.is_active if known else is_mapped):
        return known, is_mapped
    user, effects = known or _new_account(identity, name), _Effects()
    user.groups = groups
    _apply(user, effects)
    if not known:
        details = {"sign_in": "oidc", "identity": identity, "name_at_provider": name}
        chain.append(None, "user.created", user, details=details)
    effects.record(None, "By their groups at the identity provider.")
    return user, is_mapped


def _new_account(identity: str, name: str) -> User:
    """A name proves nothing, so it never leads to an existing account. Nor does it open a second
    one beside a live local account, which would let one person approve their own request."""
    stem = re.sub(r"[^\w.@+-]+", "-", name, flags=re.ASCII).strip("-.")[:_LONGEST_STEM] or "person"
    if User.objects.filter(username__iexact=stem, identity="", is_active=True).exists():
        raise PermissionDenied(
            f"A local account is called {stem}. If it is yours, sign in with its password, "
            "or ask an admin to deactivate it."
        )
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    free = next(each for each in names if not User.objects.filter(username__iexact=each).exists())
    user = User(username=free, identity=identity)
    user.set_unusable_password()
    user.save()
    return user


def _apply(user: User, effects: _Effects) -> None:
    """Where mappings overlap the highest role wins, but an auditor only audits."""
    mappings = list(GroupMapping.objects.filter(group__in=user.groups).select_related("team"))
    across = {mapping.role for mapping in mappings if mapping.team is None}
    if AcrossTeams.AUDITOR in across:
        across = {AcrossTeams.AUDITOR}
    in_teams: dict[Team, dict[str, str]] = defaultdict(dict)
    for role in Role.values:
        for mapping in mappings:
            if mapping.team and mapping.role == role:
                in_teams[mapping.team] |= dict.fromkeys(environments(mapping.environment), role)
    effects.changes += roles.assign_across(user, {r.flag: r in across for r in AcrossTeams})
    effects.changes += roles.assign_only(user, in_teams)
    if not mappings:
        user.set_unusable_password()  # A new one, to which none of their sessions is tied.
        effects.revoked += tokens.end_all(user)
    user.save()
