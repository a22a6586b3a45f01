from functools import cached_property, lru_cache

import msgspec
import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse

from consumers.evidence import gather
from consumers.lag.models import Group
from controlplane.accounts.models import Team
from controlplane.approvals.models import Approval
from controlplane.clusters.models import Cluster
from towpath.definition import Definition
from towpath.review import Review, review


class Consumer(models.Model):
    """Its team and group follow the approved revision; before there is one, the latest."""

    name = models.CharField(max_length=100, unique=True)
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="consumers")
    team = models.ForeignKey(Team, models.PROTECT, related_name="consumers")
    group = models.ForeignKey(Group, models.PROTECT, related_name="consumers")
    approved = models.OneToOneField("Revision", models.PROTECT, related_name="+", null=True)
    latest = models.OneToOneField("Revision", models.PROTECT, related_name="+", null=True)

    control_version = models.BigIntegerField(default=0)
    """Rises with each change to what instances are asked to do."""
    published_version = models.BigIntegerField(default=0)
    publish_error = models.TextField(blank=True)
    open_dead_letters = models.BigIntegerField(default=0)
    """Kept by the dlq app, under this row's lock."""
    dead_lettered_at = models.DateTimeField(null=True)
    """When the dlq app last stored one."""

    masks = ArrayField(models.TextField(), default=list)
    """Those of the approved revision and of every later one, whatever became of it."""
    show_only = models.JSONField(default=list)
    """The `showOnly` lists of the same revisions. What shows must be in each of them."""
    masks_version = models.IntegerField(default=0)
    """Rises whenever what must be hidden in its dead letters may have changed."""
    vouched_topics = ArrayField(models.TextField(), default=list)
    """Those of the latest revision that an admin put there."""
    retired_at = models.DateTimeField(null=True)
    retirement_reason = models.TextField(blank=True)

    # As the monitor last found them, so that a list need not review each of its rows.
    reviewed_at = models.DateTimeField(null=True)
    blocker = models.TextField(blank=True)
    """The evidence of the current revision's first blocking item."""
    drift = models.JSONField(default=list)
    unread_dead_letters = models.BigIntegerField(null=True)
    """What its dead-letter topic holds, by offsets, while Towpath does not read that for it."""

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["group"], condition=Q(retired_at=None), name="one_consumer_to_a_group"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("consumer", args=[self.name])

    def locked(self) -> "Consumer":
        """The row afresh, locked. Every change to a consumer or to what it owns starts here."""
        return Consumer.objects.select_for_update(no_key=True).get(pk=self.pk)

    @property
    def current(self) -> "Revision":
        revision = self.approved or self.latest
        assert revision, "a consumer is registered together with its first revision"
        return revision

    @property
    def definition(self) -> Definition:
        return self.current.definition

    @property
    def publish_obstacle(self) -> str | None:
        """Why instances have not yet been told of the last change."""
        if self.published_version >= self.control_version:
            return None
        return self.cluster.write_refusal or self.publish_error or None


class Revision(models.Model):
    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    data = models.JSONField()
    approval = models.OneToOneField(Approval, models.PROTECT, related_name="revision")
    """It also holds the author, the time and the reason."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["consumer", "number"], name="revisions_are_numbered")
        ]
        triggers = [
            pgtrigger.Protect(name="immutable", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"revision {self.number} of {self.consumer}"

    def get_absolute_url(self) -> str:
        return reverse("revision", args=[self.consumer.name, self.number])

    @cached_property
    def definition(self) -> Definition:
        return _definition(msgspec.json.encode(self.data))

    @cached_property
    def review(self) -> Review:
        consumer = self.consumer
        return review(self.definition, gather(consumer.cluster, self.definition, consumer, self))


@lru_cache(maxsize=4096)
def _definition(data: bytes) -> Definition:
    """The watcher loads every revision in force again and again. A definition is frozen."""
    return Definition.model_validate(msgspec.json.decode(data))


class Claim(models.Model):
    """A name on a cluster that a consumer uses, by its approved or latest revision."""

    class Kind(models.TextChoices):
        GROUP = "group"
        TOPIC = "topic"

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="claims")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=255, db_index=True)
    is_shared = models.BooleanField(default=False)
    """Observed consumers may share a dead-letter topic with each other. Nothing else is shared."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "kind", "name"],
                condition=Q(is_shared=False),
                name="one_claim_to_a_name",
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"
