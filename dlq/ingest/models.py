from django.db import models
from django.utils import timezone

from consumers.models import Consumer
from controlplane.clusters.models import Cluster


class PartitionCursor(models.Model):
    """How far a partition has been read, for all the consumers that share it."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+", db_index=False)
    topic = models.CharField(max_length=255)
    topic_id = models.CharField(max_length=40)
    partition = models.IntegerField()
    offset = models.BigIntegerField(default=0)
    """The next to read. It moves in the transaction that stores the records before it."""
    rewinds = models.IntegerField(default=0)
    """How often the broker lost the end of the log, and so gave out offsets a second time."""
    reached_end_at = models.DateTimeField(null=True)
    """Every record that the partition held at this time has been stored."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "topic", "topic_id", "partition"], name="one_cursor_a_partition"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition} at {self.offset}"

    @property
    def log_id(self) -> str:
        """Names a log in which no offset is used twice."""
        return f"{self.topic_id}~{self.rewinds}" if self.rewinds else self.topic_id


class Keeper(models.Model):
    """The consumer that gets a topic's dead letters when their headers name none of its readers."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+", db_index=False)
    topic = models.CharField(max_length=255)
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "topic"], name="one_keeper")]

    def __str__(self) -> str:
        return f"keeper of {self.topic}"


class Loss(models.Model):
    """Offsets that Kafka removed before they were read. Each reader of the topic gets a row."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+")
    topic = models.CharField(max_length=255)
    partition = models.IntegerField()
    first_offset = models.BigIntegerField()
    records = models.BigIntegerField()
    """At most: a transaction's marker and its aborted records take offsets too."""
    before_first_read = models.BooleanField()
    noticed_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        when = "first read it" if self.before_first_read else "read them"
        return (
            f"Kafka removed up to {self.records:,} dead letter{'s' * (self.records != 1)} from "
            f"partition {self.partition} of {self.topic} before Towpath {when}."
        )
