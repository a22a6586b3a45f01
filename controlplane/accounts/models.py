from functools import cached_property
from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import ASCIIUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from controlplane.validators import validate_name


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[ASCIIUsernameValidator()])
    is_active = models.BooleanField(
        "active", default=True, help_text="May sign in and use their tokens."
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
            models.CheckConstraint(
                condition=models.Q(is_auditor=False) | models.Q(is_admin=False, is_on_call=False),
                name="auditor_only_audits",
                violation_error_message="An auditor cannot also be on-call or an admin.",
            ),
        ]

    @cached_property
    def roles(self) -> dict[str, str]:
        """Each of the person's teams by name, with their role in it."""
        return dict(self.memberships.values_list("team__name", "role"))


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


class Membership(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_role_in_a_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class Token(models.Model):
    name = models.CharField(max_length=100)
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    """Whom a personal token acts as, or who issued a consumer's."""
    consumer = models.CharField(max_length=100, blank=True)
    """If set, the token can only report for this consumer."""
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "active"
