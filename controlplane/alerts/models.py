from django.db import models
from django.db.models import Q
from django.utils import timezone

from controlplane.accounts.models import Team
from controlplane.clusters.models import Cluster


class Alert(models.Model):
    """One stretch of time for which a condition held. If it comes back, that is a new alert."""

    kind = models.CharField(max_length=30)
    subject_kind = models.CharField(max_length=50)
    subject_id = models.CharField(max_length=100)
    key = models.CharField(max_length=255, blank=True)
    """Tells apart a subject's alerts of one kind: a topic, or a rule of the review."""

    subject = models.TextField()
    url = models.TextField()
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    consumer = models.CharField(max_length=100, blank=True, db_index=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    summary = models.TextField()
    """As of the last look. Never a payload or an error's message."""
    fired_at = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "subject_kind", "subject_id", "key"],
                condition=Q(resolved_at=None),
                name="an_alert_fires_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} alert on {self.subject}"

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.kind, self.subject_kind, self.subject_id, self.key

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "firing"
