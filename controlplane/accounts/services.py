"""Changes to people and teams."""

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from controlplane.accounts import roles, tokens
from controlplane.accounts.models import AcrossTeams, Membership, Team, User, environments
from controlplane.accounts.policy import EVERY_ENVIRONMENT, Permission, Place, require
from controlplane.audit import chain
from controlplane.errors import Conflict

NO_FLAGS = {role.flag: False for role in AcrossTeams}
BY_COMMAND = "By a command on the server."


@transaction.atomic
def create_first_admin(*, username: str, password: str) -> User:
    """For whoever runs the server, who needs no permission."""
    return _create_user(None, username, password, {"is_admin": True}, BY_COMMAND)


@transaction.atomic
def create_user(*, actor: User, username: str, password: str, **flags: bool) -> User:
    require(actor, Permission.ADMINISTER)
    if not settings.TOWPATH_PASSWORD_SIGN_IN:
        raise Conflict("Password sign-in is off. Map one of the person's groups instead.")
    return _create_user(actor, username, password, flags)


def _create_user(
    actor: User | None, username: str, password: str, flags: dict[str, bool], reason: str = ""
) -> User:
    user = User(username=username, is_active=flags.get("is_active", True))
    _set_password(actor, user, password)
    roles.take_turn()
    changes = roles.assign_across(user, flags if user.is_active else {})
    user.full_clean()
    user.save()
    details = {"sign_in": "password", "is_active": user.is_active}
    chain.append(actor, "user.created", user, reason=reason, details=details)
    roles.record(actor, changes, reason)
    return user


@transaction.atomic
def update_user(*, actor: User, user: User, password: str = "", **flags: bool) -> User:
    require(actor, Permission.ADMINISTER)
    user = locked(user)
    had_an_admin = has_an_admin()
    details = chain.change(user, {"is_active": flags.get("is_active", user.is_active)})
    if user.is_active:
        if changes := roles.assign_across(user, flags):
            _check_roles_are_ours(user)
    elif not details and any(flags.values()):
        raise _deactivated(user)
    else:
        changes = roles.assign_across(user, NO_FLAGS) + roles.assign_only(user, {})
    if password:
        _check_may_reset(actor, user)
        _set_password(actor, user, password)
    elif details and user.identity:
        user.set_unusable_password()  # Ends their sessions, which reactivating would revive.
    user.validate_constraints()
    user.save()
    if had_an_admin and not has_an_admin():
        raise Conflict("This is the last admin. Make someone else an admin first.")
    revoked = tokens.end_all(user) if password or not user.is_active else []
    if details:
        chain.append(actor, "user.changed", user, details=details)
    if password:
        chain.append(actor, "user.password-reset", user)
    roles.record(actor, changes)
    tokens.record_revoked(actor, revoked)
    return user


@transaction.atomic
def reset_password(*, user: User, password: str) -> None:
    """For whoever runs the server."""
    user = locked(user)
    _check_has_password(user)
    _set_password(None, user, password)
    user.save()
    revoked = tokens.end_all(user)
    chain.append(None, "user.password-reset", user, reason=BY_COMMAND)
    tokens.record_revoked(None, revoked)


def locked(user: User) -> User:
    roles.take_turn()
    return User.objects.select_for_update(no_key=True).get(pk=user.pk)


def has_an_admin() -> bool:
    """One who has a way to sign in."""
    admins = User.objects.filter(is_admin=True, is_active=True)
    if not settings.TOWPATH_PASSWORD_SIGN_IN:
        admins = admins.exclude(identity="")
    if not settings.TOWPATH_OIDC_ISSUER:
        admins = admins.filter(identity="")
    return admins.exists()


def _check_may_reset(actor: User, user: User) -> None:
    if actor.token:
        raise PermissionDenied("A token cannot change a password. Sign in to do it.")
    if actor == user:
        raise ValidationError({"password": "Change your own under your name, at the top."})
    _check_has_password(user)


def _check_has_password(user: User) -> None:
    if user.identity:
        raise ValidationError({"password": f"{user} signs in at the identity provider."})


def _set_password(actor: User | None, user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from error
    user.set_password(password)
    if actor:
        user.keyholders = sorted({*user.keyholders, actor.pk, *actor.keyholders})


def _check_roles_are_ours(user: User) -> None:
    if user.identity:
        raise Conflict(f"The roles of {user} follow their groups at the identity provider.")


def _deactivated(user: User) -> Conflict:
    return Conflict(f"{user} is deactivated, so they cannot be given a role.")


@transaction.atomic
def create_team(*, actor: User, name: str) -> Team:
    require(actor, Permission.ADMINISTER)
    roles.take_turn()
    team = Team(name=name)
    team.full_clean()
    team.save()
    chain.append(actor, "team.created", team)
    return team


@transaction.atomic
def update_team(*, actor: User, team: Team, **settings: bool) -> Team:
    require(actor, Permission.ALLOW_BREAK_GLASS, Place(team, EVERY_ENVIRONMENT))
    team = Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    if details := chain.change(team, settings):
        team.save()
        chain.append(actor, "team.changed", team, details=details)
    return team


@transaction.atomic
def grant_role(
    *, actor: User, team: Team, user: User, role: str, environment: str = EVERY_ENVIRONMENT
) -> Membership:
    """It takes the place of what they had there. Their roles in other environments stay."""
    _set_role(actor, team, locked(user), role, environment)
    return team.memberships.get(user=user, environment__in=[environment, EVERY_ENVIRONMENT])


@transaction.atomic
def remove_member(*, actor: User, membership: Membership) -> None:
    _set_role(actor, membership.team, locked(membership.user), "", membership.environment)


def _set_role(actor: User, team: Team, user: User, role: str, environment: str) -> None:
    require(actor, Permission.MANAGE_TEAM, Place(team, environment))
    _check_roles_are_ours(user)
    if role and not user.is_active:
        raise _deactivated(user)
    wanted = user.roles.get(team.name, {}) | dict.fromkeys(environments(environment), role)
    roles.record(actor, roles.assign(user, team, wanted))
