from datetime import datetime, timedelta
from itertools import zip_longest

import msgspec
from django.core.validators import MaxLengthValidator, RegexValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from controlplane.encryption import unseal
from controlplane.validators import validate_name
from towpath.kafka.connection import FIELDS, MECHANISMS, PROTOCOLS, SECRETS, Connection

FRESH_FOR = timedelta(seconds=30)
"""A reading that is older than this says nothing about now."""

_ADDRESS = r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):[0-9]{1,5}"
_PEM_LENGTH = 300_000


def _pem(label: str, help_text: str) -> "models.TextField[str, str]":
    validators = [MaxLengthValidator(_PEM_LENGTH)]
    return models.TextField(
        label, blank=True, max_length=_PEM_LENGTH, validators=validators, help_text=help_text
    )


def is_recent(at: datetime | None) -> bool:
    return at is not None and timezone.now() - at < FRESH_FOR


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
    security_protocol = models.CharField(
        max_length=20, choices=[(name, name) for name in PROTOCOLS], default="PLAINTEXT"
    )
    ssl_ca = _pem("CA certificate", "PEM text. Without it, the system's authorities are trusted.")
    ssl_certificate = _pem("client certificate", "PEM text, for mutual TLS.")
    sasl_mechanism = models.CharField(
        "SASL mechanism", max_length=20, blank=True, choices=[(name, name) for name in MECHANISMS]
    )
    sasl_username = models.CharField("user name", max_length=500, blank=True)
    oauth_token_url = models.CharField("token endpoint", max_length=1000, blank=True)
    oauth_client_id = models.CharField("client id", max_length=500, blank=True)
    oauth_scope = models.CharField("scope", max_length=1000, blank=True)
    oauth_extensions = models.CharField(
        "SASL extensions",
        max_length=1000,
        blank=True,
        help_text="As name=value, with commas between them.",
    )
    aws_region = models.CharField(
        "AWS region",
        max_length=50,
        blank=True,
        help_text="Towpath signs in with the AWS identity of its own processes.",
    )
    client_rack = models.CharField(
        max_length=255, blank=True, help_text="Lets Towpath read from the nearest replica."
    )
    sealed_secrets = models.BinaryField(null=True, blank=True)
    allow_writes = models.BooleanField(
        default=False,
        help_text="Lets Towpath make its topics, publish revisions and pauses, and send replays.",
    )
    allow_self_approval = models.BooleanField(
        "allow self-approval",
        default=False,
        help_text="Outside production only. Each use is flagged in the history.",
    )
    schema_registry_url = models.CharField(
        "Schema Registry URL",
        max_length=1000,
        blank=True,
        help_text="Lets Towpath decode Avro, Protobuf and JSON Schema payloads.",
        validators=[
            RegexValidator(
                r"(?a)\Ahttps?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[\w./~%-]*)?\Z",
                "Give the address as https://host:port, with no credentials in it.",
            )
        ],
    )
    schema_registry_ca = _pem("Schema Registry CA certificate", "PEM text, for a private one.")
    sealed_registry_credentials = models.BinaryField(null=True, blank=True)

    # As the watcher last saw it.
    schema_registry_error = models.TextField(blank=True)
    topics = models.JSONField(null=True, blank=True)
    """Each topic's name, with its partition count."""
    seen_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)
    missing_acls = models.JSONField(default=list, blank=True)
    """Each with its `message`, and the `consumer` that it concerns, if any."""
    groups_listed_at = models.DateTimeField(null=True, blank=True)
    """When every broker last named its groups."""

    CONNECTION = tuple(field for field in FIELDS if field not in SECRETS)
    SETTINGS = (
        *("environment", *CONNECTION, "allow_writes", "allow_self_approval"),
        *("schema_registry_url", "schema_registry_ca"),
    )
    """All that an admin sets and may see again."""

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
        return "reachable" if is_recent(self.seen_at) else "unknown"

    @property
    def connection(self) -> Connection:
        shown = {field: getattr(self, field) for field in self.CONNECTION}
        return Connection(**shown, **self.secrets)

    @property
    def secrets(self) -> dict[str, str]:
        sealed = self.sealed_secrets
        return msgspec.json.decode(unseal(sealed), type=dict[str, str]) if sealed else {}

    @property
    def stored_secrets(self) -> list[str]:
        return sorted(self.secrets)

    @property
    def registry_credentials(self) -> tuple[str, str] | None:
        if not self.sealed_registry_credentials:
            return None
        username, _, password = unseal(self.sealed_registry_credentials).decode().partition(":")
        return username, password

    @property
    def has_registry_credentials(self) -> bool:
        return bool(self.sealed_registry_credentials)

    @property
    def write_refusal(self) -> str | None:
        if self.allow_writes:
            return None
        return f"The cluster {self.name} is read-only until an admin allows writes."


class Topic(models.Model):
    """A topic as the watcher last measured it, from offsets and settings alone. Null is unknown."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=255)
    records = models.BigIntegerField(null=True)
    """Offsets between the starts and the ends, which transactions and compaction inflate."""
    ends = models.JSONField(default=list)
    marks = models.JSONField(default=list)
    """A few earlier `[time, ends]`, over about an hour."""
    grew_at = models.DateTimeField(null=True)
    retention_ms = models.BigIntegerField(null=True)
    retention_bytes = models.BigIntegerField(null=True)
    max_message_bytes = models.BigIntegerField(null=True)
    is_compacted = models.BooleanField(null=True)
    is_expiring = models.BooleanField(null=True)
    """Whether its cleanup policy deletes old records, as it may beside compacting them."""
    surveyed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name"], name="topic_is_unique_on_cluster")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_fresh(self) -> bool:
        return is_recent(self.surveyed_at)

    @property
    def retention_seconds(self) -> float | None:
        """None if age alone deletes nothing, or that is unknown."""
        if self.is_expiring is False or self.retention_ms is None or self.retention_ms < 0:
            return None
        return self.retention_ms / 1000

    @property
    def arrivals(self) -> list[int] | None:
        """For each partition, since the oldest mark."""
        if self.records is None:
            return None
        return [end - then for end, then in zip_longest(self.ends, self.marks[0][1], fillvalue=0)]
