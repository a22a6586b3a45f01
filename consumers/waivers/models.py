from datetime import UTC
from typing import TYPE_CHECKING

import pgtrigger
from django.db import models
from django.utils import timezone

from controlplane.accounts.models import User
from towpath import review

if TYPE_CHECKING:
    from consumers.registry.models import Revision


class Waiver(models.Model):
    """Part of its revision and of that revision's digest, so a second person approves it too.
    Adding or renewing one makes a new revision."""

    revision = models.ForeignKey("consumers.Revision", models.PROTECT, related_name="waivers")
    rule = models.CharField(max_length=100)
    evidence = models.TextField()
    """What the review said when it was asked for."""
    reason = models.TextField()
    until = models.DateTimeField()
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["rule"]
        constraints = [
            models.UniqueConstraint(fields=["revision", "rule"], name="one_waiver_to_a_rule")
        ]
        triggers = [
            pgtrigger.Protect(name="immutable", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"waiver of {self.rule}"

    @property
    def terms(self) -> dict[str, str]:
        until = self.until.astimezone(UTC).isoformat()
        return {"rule": self.rule, "evidence": self.evidence, "reason": self.reason, "until": until}

    @property
    def has_expired(self) -> bool:
        return self.until <= timezone.now()


def waivers_for(revision: "Revision") -> dict[str, review.Waiver]:
    """By rule, expired ones too. Prefetch `waivers` for a list of revisions."""
    return as_evidence(list(revision.waivers.all()))


def as_evidence(waivers: list[Waiver]) -> dict[str, review.Waiver]:
    return {w.rule: review.Waiver(w.reason, w.until, w.has_expired) for w in waivers}
