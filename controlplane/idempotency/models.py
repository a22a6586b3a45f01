from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

LIFETIME = timedelta(hours=24)


class Receipt(models.Model):
    """That a request with an idempotency key was carried out, and how it was answered."""

    key = models.CharField(primary_key=True, max_length=64)
    """A keyed hash of the caller and their key."""
    request = models.CharField(max_length=64)
    """A keyed hash of the path and the body, which may hold a password."""
    status = models.PositiveSmallIntegerField(null=True)
    sealed_answer = models.BinaryField(null=True)
    """None if the answer held a secret."""
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    def __str__(self) -> str:
        return f"receipt {self.key[:8]}"

    @classmethod
    def expired(cls) -> models.QuerySet["Receipt"]:
        return cls.objects.filter(created_at__lt=Now() - LIFETIME)
