from datetime import timedelta

from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from controlplane.validators import validate_name

FRESH_FOR = timedelta(seconds=30)
"""A reading that is older than this says nothing about now."""

_ADDRESS = r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):[0-9]{1,5}"


class Cluster(models.Model):
    class Environment(models.TextChoices):
        PRODUCTION = "production"
        STAGING = "staging"
        DEVELOPMENT = "development"

    name = models.CharField(max_length=100, unique=True, validators=[validate_name])
    environment = models.CharField(
        max_length=20, choices=Environment, help_text="Shown wherever this cluster is concerned."
    )
    bootstrap_servers = models.CharField(
        max_length=2000,
        help_text="One or more brokers, as host:port, with commas between them.",
        validators=[
            RegexValidator(
                rf"\A{_ADDRESS}( *, *{_ADDRESS})*\Z",
                "Give brokers as host:port, with commas between them.",
            )
        ],
    )
    allow_writes = models.BooleanField(
        default=False,
        help_text="Lets Towpath make its topics, publish revisions and pauses, and send replays.",
    )
    allow_self_approval = models.BooleanField(
        "allow self-approval",
        default=False,
        help_text="Outside production only. Each use is flagged in the history.",
    )

    # As the watcher last saw it.
    topics = models.JSONField(null=True, blank=True)
    """Each topic's name, with its partition count."""
    seen_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    SETTINGS = ("environment", "bootstrap_servers", "allow_writes", "allow_self_approval")

    class Meta:
        ordering = ["name"]
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(environment="production", allow_self_approval=True),
                name="no_self_approval_in_production",
                violation_error_message="Self-approval cannot be allowed in production.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.name])

    @property
    def reachability(self) -> str:
        if self.error:
            return "unreachable"
        fresh = self.seen_at and timezone.now() - self.seen_at < FRESH_FOR
        return "reachable" if fresh else "unknown"

    @property
    def write_refusal(self) -> str | None:
        if self.allow_writes:
            return None
        return f"The cluster {self.name} is read-only until an admin allows writes."
