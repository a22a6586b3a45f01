from django.db import models

from consumers.models import Consumer


class IngestCursor(models.Model):
    """The next offset to read. It moves in the transaction that stores the records before it."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    topic_id = models.CharField(max_length=40)
    partition = models.IntegerField()
    offset = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic_id", "partition"], name="one_cursor_a_partition"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic_id}/{self.partition} at {self.offset}"
