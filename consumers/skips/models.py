from django.db import models
from django.db.models import Q
from django.utils import timezone

from consumers.registry.models import Consumer
from controlplane.accounts.models import User


class Skip(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="skips")
    topic = models.CharField(max_length=255)
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    kind = models.CharField(max_length=30, default="stopped")
    """The kind of problem that the record was, when the skip was asked for."""
    reason = models.TextField()
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    control_version = models.BigIntegerField(default=0)
    """The first version of the control record that holds it."""
    passed_at = models.DateTimeField(null=True)
    """When the record was seen to hold nothing up. Until then instances are told of the skip."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["consumer", "topic", "partition", "offset"],
                condition=Q(passed_at=None),
                name="one_open_skip_a_record",
            )
        ]

    def __str__(self) -> str:
        return f"skip of {self.place}"

    @property
    def place(self) -> str:
        return f"{self.topic}/{self.partition}, offset {self.offset}"
