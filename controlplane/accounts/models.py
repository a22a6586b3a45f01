from datetime import timedelta
from functools import cached_property
from typing import ClassVar, Self

import pgtrigger
from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import ASCIIUsernameValidator
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from controlplane.clusters.models import Cluster
from controlplane.validators import validate_name

ENVIRONMENTS: list[str] = Cluster.Environment.values


def environments(named: str) -> list[str]:
    """Naming none means all of them."""
    return [named] if named else ENVIRONMENTS


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[ASCIIUsernameValidator()])
    is_active = models.BooleanField(
        "active", default=True, help_text="Deactivating takes away their roles and tokens."
    )
    is_on_call = models.BooleanField(
        "on-call", default=False, help_text="Pauses, reads dead letters and asks for replays."
    )
    is_auditor = models.BooleanField(
        "auditor", default=False, help_text="Reads all history, changes nothing, sees no payload."
    )
    is_admin = models.BooleanField(
        "admin", default=False, help_text="Manages people and clusters, and acts for any team."
    )

    identity = models.TextField(blank=True)
    """The identity provider's issuer and subject. Empty for a local account."""
    groups = ArrayField(models.TextField(), default=list, blank=True)
    """As the provider gave them at the last sign-in."""
    keyholders = ArrayField(models.BigIntegerField(), default=list, blank=True)
    """Ids of the others who ever chose its password, or that of someone who did. Changing the
    password clears nobody, since a keyholder could have made that change too."""

    token: "Token | None" = None
    """What they act through in this request, which may allow less than their roles do."""

    USERNAME_FIELD = "username"
    FLAGS = ("is_active", "is_on_call", "is_auditor", "is_admin")

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="username_ignores_case",
                violation_error_message="Someone has this username, in other letter case.",
            ),
            models.UniqueConstraint(
                fields=["identity"], condition=~models.Q(identity=""), name="one_account_each"
            ),
            models.CheckConstraint(
                condition=models.Q(is_auditor=False) | models.Q(is_admin=False, is_on_call=False),
                name="auditor_only_audits",
                violation_error_message="An auditor cannot also be on-call or an admin.",
            ),
        ]

    @cached_property
    def roles(self) -> dict[str, dict[str, str]]:
        """Each of the person's teams by name, with their role in it by environment."""
        roles: dict[str, dict[str, str]] = {}
        for team, named, role in self.memberships.values_list("team__name", "environment", "role"):
            roles.setdefault(team, {}).update(dict.fromkeys(environments(named), role))
        return roles

    def keyholder_names(self) -> list[str]:
        holders = User.objects.filter(pk__in=self.keyholders).order_by("username")
        return list(holders.values_list("username", flat=True))

    def may_be(self, other: "User") -> bool:
        """One of the two could have signed in as the other."""
        return self != other and (other.pk in self.keyholders or self.pk in other.keyholders)

    @property
    def is_unconfirmed(self) -> bool:
        """Too long has passed since the identity provider last vouched for them."""
        if not self.identity:
            return False
        oldest = timezone.now() - timedelta(days=settings.TOWPATH_OIDC_TOKEN_DAYS)
        return self.last_login is None or self.last_login < oldest


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True, validators=[validate_name])
    allow_break_glass = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("team", args=[self.name])


class Role(models.TextChoices):
    """Each role includes those before it."""

    VIEW = "view"
    OPERATE = "operate"
    APPROVE = "approve"
    ADMINISTER = "administer"


class AcrossTeams(models.TextChoices):
    ON_CALL = "on-call", "On-call"
    AUDITOR = "auditor"
    ADMIN = "admin"

    @property
    def flag(self) -> str:
        """The field of `User` that holds it."""
        return f"is_{self.name.lower()}"


def _environment() -> "models.CharField[str, str]":
    return models.CharField(max_length=20, choices=Cluster.Environment, blank=True)


class Membership(models.Model):
    """In a team, a person has one row with no environment, which stands for all, or a row for each
    environment in which they have a role. `roles.assign` keeps it so."""

    team = models.ForeignKey(Team, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    environment = _environment()

    class Meta:
        ordering = ["team__name", "environment"]
        constraints = [
            models.UniqueConstraint(
                fields=["team", "user", "environment"], name="one_role_in_an_environment"
            )
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class GroupMapping(models.Model):
    """What the members of one of the identity provider's groups are in Towpath."""

    group = models.CharField(max_length=255, help_text="Exactly as the provider sends it.")
    role = models.CharField(max_length=20, choices=[*Role.choices, *AcrossTeams.choices])
    team = models.ForeignKey(Team, models.PROTECT, related_name="+", null=True, blank=True)
    environment = _environment()

    class Meta:
        ordering = ["group", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["group", "role", "team", "environment"],
                nulls_distinct=False,
                name="a_mapping_is_made_once",
            ),
            models.CheckConstraint(
                condition=models.Q(role__in=Role.values, team__isnull=False)
                | models.Q(role__in=AcrossTeams.values, team=None, environment=""),
                name="team_roles_name_a_team",
            ),
        ]

    def __str__(self) -> str:
        return self.group


class Scope(models.TextChoices):
    """What a token may be used for, if its owner may. Each but the first includes `read`."""

    METRICS = "metrics", "Metrics: scrape /metrics, and nothing else"
    READ = "read", "Read: all but payloads and error messages"
    PAYLOADS = "payloads", "Payloads: see, reveal and export them"
    OPERATE = "operate", "Operate: pause, triage, purge, ask for replays"
    DEFINE = "define", "Define: propose definitions and alert channels"
    APPROVE = "approve", "Approve: decide on requests, break the glass"
    ADMINISTER = "administer", "Administer: people, teams and clusters"


class Token(models.Model):
    name = models.CharField(max_length=100)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    """Whom it acts as, or who issued a consumer's. Whoever saw the secret may still have it, so
    this never changes: otherwise they could act as two people."""
    consumer = models.CharField(max_length=100, blank=True)
    """If set, the token can only report for this consumer."""
    is_service = models.BooleanField(default=False)
    """A program holds it, so it decides nothing."""
    scopes = ArrayField(models.CharField(max_length=20, choices=Scope), default=list)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+", null=True, blank=True)
    environment = _environment()
    parent = models.ForeignKey("self", models.PROTECT, related_name="+", null=True, blank=True)
    """The token that issued it, with which it is revoked."""
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(is_service=True, scopes__overlap=["approve", "administer"]),
                name="a_service_decides_nothing",
            )
        ]
        triggers = [
            pgtrigger.ReadOnly(
                name="token_is_fixed",
                fields=["user", "consumer", "is_service", "scopes", "team", "environment"],
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at <= timezone.now():
            return "expired"
        shows_little = self.consumer or self.scopes == [Scope.METRICS]
        return "suspended" if not shows_little and self.user.is_unconfirmed else "active"
