import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.urls import reverse
from django.utils.functional import cached_property

from consumers.models import Consumer
from controlplane.accounts.models import User
from controlplane.encryption import altered_sql
from dlq.formats import Failure, read_failure
from dlq.formats.copies import failed_record
from dlq.groups.counting import COUNTING
from dlq.groups.models import FailureGroup
from dlq.records import Glance, Record


class DeadLetter(models.Model):
    """Only what is safe for everyone to see has a column of its own. The rest is encrypted."""

    class State(models.TextChoices):
        OPEN = "open"
        IN_REPLAY = "in-replay"
        RESOLVED = "resolved"
        FAILED_AGAIN = "failed-again"
        """A newer dead letter stands for the record."""
        DISCARDED = "discarded"

    class Source(models.TextChoices):
        """What Towpath has of the record that failed."""

        COPY = "copy"
        """The format keeps the source's bytes, or names no source."""
        WANTED = "wanted"
        FETCHED = "fetched"
        GONE = "gone"
        """Its offset is empty, or holds another record."""
        REFUSED = "refused"
        """Its topic is not this consumer's to read, or Kafka's ACLs keep Towpath from it."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=20, choices=State, default=State.OPEN)
    group = models.ForeignKey(
        FailureGroup, models.PROTECT, related_name="+", db_index=False, null=True
    )
    assignee = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False, null=True)
    closed_at = models.DateTimeField(null=True)
    """When it stopped needing anyone. The time until its purge counts from here."""
    purged_at = models.DateTimeField(null=True)

    topic = models.CharField(max_length=255)
    topic_id = models.CharField(max_length=40)
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    failed_at = models.DateTimeField()

    format = models.CharField(max_length=30)
    reason = models.CharField(max_length=255, blank=True)
    error_class = models.CharField(max_length=255, blank=True)
    event_type = models.CharField(max_length=255, blank=True)
    attempts = models.BigIntegerField(null=True)
    origin_topic = models.CharField(max_length=255, blank=True)
    origin_partition = models.BigIntegerField(null=True)
    origin_offset = models.BigIntegerField(null=True)
    written_at = models.DateTimeField(null=True)
    """The source record's timestamp, where the format gives it."""
    is_whole = models.BooleanField()
    """False while the original is awaited, or if part of the record is lost for good."""

    size = models.IntegerField()
    sealed_record = models.BinaryField(null=True)
    """As it stood on the dead-letter topic. Null once purged."""
    source = models.CharField(max_length=10, choices=Source, default=Source.COPY)
    sealed_original = models.BinaryField(null=True)

    key_hash = models.BigIntegerField(null=True)
    """Equal for equal keys. It is keyed, so that it cannot be looked up."""
    sealed_glance = models.BinaryField(null=True)
    terms = ArrayField(models.BigIntegerField(), null=True)
    """Keyed hashes of what a search may match. Null once purged."""
    masks_version = models.IntegerField(default=0)
    """The consumer's, when the glance, the terms, the event type and the group were derived."""
    awaited_schema = models.CharField(max_length=36, blank=True)
    """The id of a schema without which the payload cannot be decoded."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic_id", "partition", "offset"], name="each_record_once"
            )
        ]
        indexes = [
            models.Index(
                fields=["source", "consumer", "id"],
                condition=models.Q(source__in=["wanted", "refused"], purged_at=None),
                name="without_original",
            ),
            GinIndex(fields=["terms"], name="letters_by_term"),
            models.Index(fields=["consumer", "masks_version"], name="letters_by_masks"),
            models.Index(
                fields=["consumer", "awaited_schema"],
                condition=~models.Q(awaited_schema=""),
                name="letters_awaiting_schemas",
            ),
            models.Index(
                fields=["consumer", "closed_at"],
                condition=models.Q(closed_at__isnull=False, purged_at=None),
                name="awaiting_purge",
            ),
            models.Index(fields=["consumer", "-id"]),
            models.Index(fields=["consumer", "state", "-id"]),
            models.Index(fields=["state", "-id"]),
            models.Index(fields=["origin_offset"], name="letters_by_origin"),
            models.Index(fields=["origin_topic", "origin_partition"], name="letters_by_partition"),
            models.Index(fields=["event_type"], name="letters_by_event_type"),
            models.Index(fields=["format"], name="letters_by_format"),
            models.Index(fields=["key_hash"], name="letters_by_key"),
            models.Index(
                fields=["assignee", "-id"],
                condition=models.Q(assignee__isnull=False),
                name="letters_by_assignee",
            ),
            models.Index(fields=["group", "failed_at"]),
            models.Index(fields=["group", "-id"]),
        ]
        triggers = [
            *COUNTING,
            pgtrigger.Protect(
                name="purged_for_good",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    """
                    OLD.purged_at IS NOT NULL AND (NEW.purged_at IS NULL OR num_nonnulls(
                        NEW.sealed_record, NEW.sealed_original, NEW.sealed_glance, NEW.key_hash
                    ) > 0)
                    """
                ),
            ),
            pgtrigger.Protect(
                name="byte_for_byte",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    f"""
                    NEW.purged_at IS NULL AND (
                        {altered_sql("sealed_record")}
                        OR OLD.sealed_original IS NOT NULL AND {altered_sql("sealed_original")}
                    )
                    """
                ),
            ),
        ]

    def __str__(self) -> str:
        return f"dead letter {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("dead-letter", args=[self.pk])

    @property
    def shown_event_type(self) -> str:
        """Nothing while it has yet to be put under its consumer's new masks."""
        return self.event_type if self.masks_version >= self.consumer.masks_version else ""

    @cached_property
    def record(self) -> Record:
        assert self.sealed_record is not None, "it is purged"
        return Record.unsealed(self.sealed_record)

    @cached_property
    def original(self) -> Record | None:
        return Record.unsealed(self.sealed_original) if self.sealed_original else None

    @cached_property
    def failed_record(self) -> Record:
        """The nearest that we have to what the consumer read, without failure headers. It is what
        triage shows and a replay sends."""
        return failed_record(self.record, self.failure, self.original)

    @cached_property
    def glance(self) -> Glance:
        assert self.sealed_glance is not None, "it is purged"
        return Glance.unsealed(self.sealed_glance)

    @cached_property
    def failure(self) -> Failure:
        return read_failure(self.record)
