import pgtrigger
from django.db import models

from controlplane.digests import digest_of


class AuditEvent(models.Model):
    """Names are copied, not referenced, so that an event reads the same for ever."""

    position = models.BigIntegerField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    actor = models.CharField(max_length=150, blank=True)
    """Empty when Towpath itself acted."""
    action = models.CharField(max_length=50)
    subject_kind = models.CharField(max_length=50)
    subject_id = models.CharField(max_length=50)
    subject = models.TextField()
    consumer = models.CharField(max_length=100, blank=True)
    reason = models.TextField(blank=True)
    details = models.JSONField(default=dict)
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=[field, "-position"]) for field in ("consumer", "actor", "action")
        ]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"event {self.position}"

    def hash_after(self, previous: str) -> str:
        when = self.at.isoformat(timespec="microseconds")
        subject = [self.subject_kind, self.subject_id, self.subject, self.consumer]
        deed = [self.actor, self.action, self.reason, self.details]
        return digest_of([previous, self.position, when, *subject, *deed])


class Head(models.Model):
    """The chain's end, in one row. Its lock puts writers in order."""

    position = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_audit_head")]

    def __str__(self) -> str:
        return f"head at {self.position}"
