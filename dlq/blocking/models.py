from django.db import models
from django.utils import timezone

from consumers.models import Consumer


class BlockingRecord(models.Model):
    """An encrypted copy of the record that a problem names. It goes when the problem does."""

    consumer = models.ForeignKey(Consumer, models.CASCADE, related_name="+", db_index=False)
    topic = models.CharField(max_length=255)
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    fetched_at = models.DateTimeField(default=timezone.now)
    sealed_record = models.BinaryField(null=True)
    """Null is asked of Kafka again. Empty is purged, and is not."""
    absence = models.TextField(blank=True)
    """Why there is no copy."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic", "partition", "offset"], name="one_copy_a_blocker"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}, offset {self.offset}"
