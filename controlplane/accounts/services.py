"""Changes to people and teams."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from controlplane.accounts.models import Membership, Team, User
from controlplane.accounts.policy import Permission, Place, require
from controlplane.audit import chain
from controlplane.errors import Conflict


@transaction.atomic
def create_first_admin(*, username: str, password: str) -> User:
    if User.objects.exists():
        raise Conflict("There are people already: ask an admin for an account.")
    return _create_user(None, User(username=username, is_admin=True), password)


@transaction.atomic
def create_user(*, actor: User, username: str, password: str, **flags: bool) -> User:
    require(actor, Permission.ADMINISTER)
    return _create_user(actor, User(username=username, **flags), password)


def _create_user(actor: User | None, user: User, password: str) -> User:
    _set_password(user, password)
    user.full_clean()
    user.save()
    chain.append(actor, "user.created", user, details=chain.values(user, User.FLAGS))
    return user


@transaction.atomic
def update_user(*, actor: User, user: User, password: str = "", **flags: bool) -> User:
    require(actor, Permission.ADMINISTER)
    # Locking every admin stops two of them from demoting each other at once.
    admins = User.objects.filter(is_admin=True, is_active=True).order_by("pk")
    others = [admin for admin in admins.select_for_update(no_key=True) if admin != user]
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    details = chain.change(user, flags)
    if not others and not (user.is_admin and user.is_active):
        raise Conflict("This is the last admin. Make someone else an admin first.")
    if password:
        _set_password(user, password)
        details["password"] = "reset"
    user.full_clean()
    user.save()
    if details:
        chain.append(actor, "user.changed", user, details=details)
    return user


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from error
    user.set_password(password)


@transaction.atomic
def create_team(*, actor: User, name: str) -> Team:
    require(actor, Permission.ADMINISTER)
    team = Team(name=name)
    team.full_clean()
    team.save()
    chain.append(actor, "team.created", team)
    return team


@transaction.atomic
def update_team(*, actor: User, team: Team, **settings: bool) -> Team:
    require(actor, Permission.ALLOW_BREAK_GLASS, Place(team, ""))
    team = Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    if details := chain.change(team, settings):
        team.save()
        chain.append(actor, "team.changed", team, details=details)
    return team


@transaction.atomic
def grant_role(*, actor: User, team: Team, user: User, role: str) -> Membership:
    require(actor, Permission.MANAGE_TEAM, Place(team, ""))
    membership, _ = Membership.objects.update_or_create(
        team=team, user=user, defaults={"role": role}
    )
    chain.append(actor, "membership.granted", membership, details={"role": role})
    return membership


@transaction.atomic
def remove_member(*, actor: User, membership: Membership) -> None:
    require(actor, Permission.MANAGE_TEAM, Place(membership.team, ""))
    Membership.objects.filter(pk=membership.pk).delete()
    chain.append(actor, "membership.removed", membership, details={"role": membership.role})
