import math
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
import pgtrigger
from django.db import models
from django.db.models import Q
from django.urls import reverse

from consumers.registry.models import Consumer, Revision
from consumers.reprocessing.meaning import Note
from consumers.reprocessing.moves import Move, Stretch
from controlplane.accounts.models import User
from controlplane.approvals.models import Approval
from controlplane.digests import digest_of
from controlplane.jobs.models import Job
from towpath.wire import control

_FROZEN = ["consumer", "revision", "group", "aim", "topic_ids", "partitions", "notes"]
_LIVE = Q(ended_at=None)
_ENDS = ("done", "failed", "cancelled", "declined")


class Plan(models.Model):
    """What a reset and a backfill share. Unsaved, it is the preview."""

    kind: ClassVar[str]
    terms: ClassVar[list[str]]
    """The fields that its approval is bound to."""

    consumer = models.ForeignKey(Consumer, models.PROTECT, related_name="%(class)ss")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    """The one by which the notes were worked out."""
    group = models.CharField(max_length=255)
    """The only group whose offsets it changes."""
    aim = models.TextField()
    topic_ids = models.JSONField()
    partitions = models.JSONField()
    notes = models.JSONField()
    request_digest = models.CharField(max_length=64)
    """Of what was typed, by which a repeated request is known."""

    approval = models.OneToOneField(Approval, models.PROTECT, related_name="%(class)s")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+", null=True)
    state = models.CharField(max_length=20, default="pending")
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    ended_by = models.ForeignKey(User, models.PROTECT, related_name="+", null=True)
    ending = models.TextField(blank=True)
    """A sentence on how it ended."""

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["consumer"], condition=_LIVE, name="one_live_%(class)s"
            ),
            models.CheckConstraint(
                condition=(_LIVE & ~Q(state__in=_ENDS)) | (~_LIVE & Q(state__in=_ENDS)),
                name="ended_%(class)s_has_a_time",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.pk])

    def locked(self) -> Self:
        """The row afresh, under its consumer's lock, which every change to a plan takes."""
        consumer = self.consumer.locked()
        plan = type(self)._default_manager.select_for_update(no_key=True).get(pk=self.pk)
        plan.consumer = consumer
        return plan

    def digest(self) -> str:
        return digest_of({"kind": self.kind, **{t: self.serializable_value(t) for t in self.terms}})

    @cached_property
    def remarks(self) -> list[Note]:
        return msgspec.convert(self.notes, list[Note])

    @property
    def size(self) -> str:
        raise NotImplementedError


def _guards(terms: list[str]) -> list[Any]:
    return [pgtrigger.ReadOnly(name="plan_is_frozen", fields=[*terms, "approval"])]


class Reset(Plan):
    """From `pending` to `waiting` for an empty group, to `altering`, and then to an end."""

    kind = "reset"
    terms = [*_FROZEN, "follows_start"]

    follows_start = models.BooleanField(default=False)
    undoes = models.ForeignKey("self", models.PROTECT, related_name="undoings", null=True)
    waits_until = models.DateTimeField(null=True)
    members = models.IntegerField(null=True)
    """As the job last saw the group."""
    kept = models.JSONField(default=list)
    """The moves as they are carried out, stored before Kafka is asked to make them."""

    RETURN_AFTER = timedelta(minutes=2)
    """Instances stay out this long past `waits_until`, which outlasts any lease taken before it."""

    class Meta(Plan.Meta):
        triggers = _guards([*_FROZEN, "follows_start"])

    @cached_property
    def moves(self) -> list[Move]:
        """As carried out, or until then as planned."""
        return msgspec.convert(self.kept or self.partitions, list[Move])

    @property
    def planned_moves(self) -> list[Move]:
        return msgspec.convert(self.partitions, list[Move])

    @property
    def repeats(self) -> int:
        return sum(move.repeats for move in self.moves)

    @property
    def skips(self) -> int:
        return sum(move.skips for move in self.moves)

    @property
    def size(self) -> str:
        return f"{self.repeats:,} repeated, {self.skips:,} skipped"

    @property
    def is_under_way(self) -> bool:
        return self.state in ("waiting", "altering")

    def as_told(self) -> control.StepOut:
        assert self.waits_until
        return control.StepOut(id=self.pk, until=self.waits_until + self.RETURN_AFTER)


class Backfill(Plan):
    """From `pending` to `running` or `paused`, and then to one of the ends."""

    kind = "backfill"
    terms = [*_FROZEN, "rate"]

    rate = models.PositiveIntegerField(null=True)
    """Records a second. Null is no limit."""
    positions = models.JSONField(default=list)
    """Its group's commit in each stretch."""
    read_at = models.DateTimeField(null=True)
    trail = models.JSONField(default=list)
    """`[time, records passed]` at the last few readings since it last began to run."""
    reached_at = models.DateTimeField(null=True)
    """When every position was first seen at its end."""
    shares = models.JSONField(default=dict)
    """Each instance's counts, which outlive its reports."""
    cleanup_error = models.TextField(blank=True)

    class Meta(Plan.Meta):
        triggers = _guards([*_FROZEN, "rate"])

    @cached_property
    def stretches(self) -> list[Stretch]:
        return msgspec.convert(self.partitions, list[Stretch])

    @property
    def records(self) -> int:
        return sum(stretch.records for stretch in self.stretches)

    @property
    def passed_by_stretch(self) -> list[tuple[Stretch, int]]:
        positions = self.positions or [stretch.start for stretch in self.stretches]
        return [(s, at - s.start) for s, at in zip(self.stretches, positions, strict=True)]

    @property
    def passed(self) -> int:
        return sum(passed for _, passed in self.passed_by_stretch)

    @property
    def seconds(self) -> int | None:
        """The least that it takes."""
        return math.ceil(self.records / self.rate) if self.rate else None

    @property
    def size(self) -> str:
        return f"{self.records:,} to read again"

    def as_told(self) -> control.Backfill:
        spans = tuple(
            control.Span(**msgspec.structs.asdict(s), topic_id=self.topic_ids[s.topic])
            for s in self.stretches
        )
        return control.Backfill(
            id=self.pk,
            group_id=self.group,
            spans=spans,
            rate=self.rate,
            paused=self.state == "paused",
        )
