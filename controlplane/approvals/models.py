from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from controlplane.accounts.models import Team, User
from controlplane.approvals import guards
from controlplane.clusters.models import Cluster


class Approval(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        SENT_BACK = "sent-back"
        WITHDRAWN = "withdrawn"
        EXPIRED = "expired"

    kind = models.CharField(max_length=20)
    """A key of `TOWPATH_APPROVAL_SUBJECTS`."""
    title = models.TextField()
    """It goes into notifications, so it holds only our own words and names."""
    digest = models.CharField(max_length=64)
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    consumer = models.CharField(max_length=100, db_index=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    """Whose approvers decide."""
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    coauthors = ArrayField(models.BigIntegerField(), default=list)
    """Ids of those who wrote a part of it. Like the requester, they are no second person."""
    requested_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(default=timezone.now)
    reason = models.TextField(blank=True)

    state = models.CharField(max_length=20, choices=State, default=State.PENDING, db_index=True)
    decided_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)
    start_by = models.DateTimeField(null=True)
    """Null until it is approved, and for what takes effect at once."""
    self_approved = models.BooleanField(default=False)
    broke_glass = models.BooleanField(default=False)
    """The requester approved it in an emergency. `comment` says why."""

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(state__in=["pending", "expired"]) | Q(decided_by__isnull=False),
                name="decision_has_a_decider",
            ),
            models.CheckConstraint(
                condition=~Q(
                    state="approved",
                    decided_by=F("requested_by"),
                    self_approved=False,
                    broke_glass=False,
                ),
                name="second_person_approves",
            ),
            models.CheckConstraint(
                condition=Q(broke_glass=False)
                | Q(state="approved", decided_by=F("requested_by"), comment__regex=r"\S"),
                name="requester_breaks_glass_with_a_reason",
            ),
        ]
        indexes = [models.Index(fields=["id"], condition=Q(broke_glass=True), name="broken_glass")]
        triggers = guards.APPROVAL

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("approval", args=[self.pk])

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING

    @property
    def is_overdue(self) -> bool:
        """It has expired, and the timer has yet to close it."""
        return self.is_pending and self.expires_at <= timezone.now()

    @property
    def is_unreviewed(self) -> bool:
        return self.broke_glass and not hasattr(self, "review")

    @property
    def awaited(self) -> str:
        """The parties that have yet to agree, in words."""
        return " and ".join(each.party for each in self.consents.all() if each.is_pending)

    def is_by(self, person: User) -> bool:
        return person.pk == self.requested_by_id or person.pk in self.coauthors

    def start_refusal(self) -> str | None:
        """Why the subject must not begin now. It asks until its first effect, and not after."""
        if self.state != self.State.APPROVED:
            return "It is not approved."
        if self.start_by and self.start_by <= timezone.now():
            return "Its approval expired before it could start. Ask again."
        return None


class Consent(models.Model):
    """Another party that must agree before the request can be approved."""

    class State(models.TextChoices):
        PENDING = "pending"
        AGREED = "agreed"
        REFUSED = "refused"

    approval = models.ForeignKey(Approval, models.PROTECT, related_name="consents")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+", null=True)
    """Null for what nobody owns: an admin answers."""
    why = models.TextField()
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    decided_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["approval", "team"], nulls_distinct=False, name="a_party_is_asked_once"
            ),
            models.CheckConstraint(
                condition=Q(state="pending") | Q(decided_by__isnull=False),
                name="answer_has_a_decider",
            ),
        ]
        triggers = guards.CONSENT

    def __str__(self) -> str:
        return f"consent of {self.party}"

    @property
    def party(self) -> str:
        return str(self.team or "an admin")

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING


class BreakGlassReview(models.Model):
    approval = models.OneToOneField(Approval, models.PROTECT, related_name="review")
    reviewed_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    reviewed_at = models.DateTimeField(default=timezone.now)
    comment = models.TextField()

    class Meta:
        triggers = guards.REVIEW

    def __str__(self) -> str:
        return f"review of {self.approval}"
