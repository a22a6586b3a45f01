from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from consumers.registry.models import Consumer
from controlplane.accounts.models import User


class Pause(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="pauses")
    reason = models.TextField()
    resume_plan = models.TextField()
    owner = models.ForeignKey(User, models.PROTECT, related_name="+")
    deadline = models.DateTimeField()
    """Past it, the pause holds and is overdue: an unattended resume can do harm."""
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    in_effect_at = models.DateTimeField(null=True)
    """When it was first seen to be in effect."""
    ended_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~Q(reason="") & ~Q(resume_plan="") & Q(deadline__gt=F("asked_at")),
                name="no_silent_pause",
            )
        ]

    def __str__(self) -> str:
        return f"pause {self.pk} of {self.consumer}"

    @property
    def is_overdue(self) -> bool:
        return self.ended_at is None and self.deadline <= timezone.now()
