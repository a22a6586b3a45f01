from django.db import models
from django.urls import reverse

from consumers.models import Consumer
from controlplane.accounts.models import User


class FailureGroup(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)
    version = models.SmallIntegerField()
    """Of the algorithm that made the fingerprint."""

    error_class = models.CharField(max_length=255, blank=True)
    frame = models.CharField(max_length=500, blank=True)
    message = models.TextField(blank=True)
    """Masked, with its ids, numbers and times removed. It is as private as a payload."""

    total = models.BigIntegerField(default=0)
    open = models.BigIntegerField(default=0)
    keys = models.BigIntegerField(default=0)
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    came_back_at = models.DateTimeField(null=True)
    assignee = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["consumer", "fingerprint"], name="one_group_a_cause")
        ]

    def __str__(self) -> str:
        return f"failure group {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("failure-group", args=[self.pk])
