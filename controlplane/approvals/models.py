import pgtrigger
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.clusters.models import Cluster


class Approval(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        SENT_BACK = "sent-back"
        WITHDRAWN = "withdrawn"

    kind = models.CharField(max_length=20)
    """A key of `TOWPATH_APPROVAL_SUBJECTS`."""
    title = models.TextField()
    digest = models.CharField(max_length=64)
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    consumer = models.CharField(max_length=100, db_index=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    """Whose approvers decide."""
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)
    reason = models.TextField(blank=True)

    state = models.CharField(max_length=20, choices=State, default=State.PENDING, db_index=True)
    decided_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)
    self_approved = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(state="pending") | Q(decided_by__isnull=False),
                name="decision_has_a_decider",
            ),
            models.CheckConstraint(
                condition=~Q(state="approved", decided_by=F("requested_by"), self_approved=False),
                name="second_person_approves",
            ),
        ]
        triggers = [
            pgtrigger.ReadOnly(
                name="request_is_fixed", fields=["kind", "digest", "cluster", "requested_by"]
            ),
            pgtrigger.Protect(
                name="decision_is_final",
                operation=pgtrigger.Update | pgtrigger.Delete,
                condition=~pgtrigger.Q(old__state="pending"),
            ),
            pgtrigger.Trigger(
                name="self_approval_needs_leave",
                when=pgtrigger.Before,
                operation=pgtrigger.Insert | pgtrigger.Update,
                condition=pgtrigger.Q(new__self_approved=True),
                func="""
                    IF NOT (SELECT allow_self_approval FROM clusters_cluster
                            WHERE id = NEW.cluster_id) THEN
                        RAISE EXCEPTION 'this cluster does not allow self-approval';
                    END IF;
                    RETURN NEW;
                """,
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("approval", args=[self.pk])

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING
