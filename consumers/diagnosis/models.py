from django.db import models

from consumers.registry.models import Consumer


class Baseline(models.Model):
    """What a diagnosis needs to remember of a consumer. Only the watcher writes it."""

    consumer = models.OneToOneField(Consumer, models.CASCADE, primary_key=True)
    at = models.DateTimeField(null=True)
    rates = models.JSONField(default=dict)
    """What it was doing then."""
    usual = models.JSONField(default=list)
    """Samples from when it was keeping up: the time, the traffic, and the handler's time."""
    calm_at = models.DateTimeField(null=True)
    """When it was last keeping up."""
    versions = models.JSONField(default=list)
    """The application versions that ran last."""
    revision = models.PositiveIntegerField(null=True)
    change = models.TextField(blank=True)
    changed_at = models.DateTimeField(null=True)
    cause = models.CharField(max_length=30, blank=True)
    """As last put on the timeline."""
    state = models.CharField(max_length=20, blank=True)
    """Of its status at `at`, so that a list can find the most urgent without judging them all."""

    def __str__(self) -> str:
        return f"baseline of {self.consumer}"
