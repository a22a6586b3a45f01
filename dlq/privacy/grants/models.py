from django.db import models
from django.utils import timezone

from consumers.models import Consumer
from controlplane.accounts.models import User


class Grant(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="+")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.TextField()
    given_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    given_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"grant {self.pk}"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= timezone.now() else "active"


def active_grants() -> models.QuerySet[Grant]:
    return Grant.objects.filter(revoked_at=None, expires_at__gt=timezone.now())
