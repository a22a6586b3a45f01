from django.db import models
from django.db.models.functions import Now


class Job(models.Model):
    kind = models.CharField(max_length=50)
    """A key of `TOWPATH_JOB_RUNNERS`."""
    subject_id = models.BigIntegerField()
    due_at = models.DateTimeField(db_default=Now())
    """When a worker may next take it. While one holds it, this is the end of the lease."""
    lease = models.UUIDField(null=True)
    failures = models.PositiveIntegerField(default=0)
    """In a row."""
    obstacle = models.TextField(blank=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(finished_at=None), name="jobs_due")
        ]

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"
