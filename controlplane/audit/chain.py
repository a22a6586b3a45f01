"""Appends to the history, and checks it."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Model
from django.utils import timezone

from controlplane.accounts.models import User
from controlplane.audit.models import AuditEvent, Head

Details = dict[str, Any]
"""JSON without floats, which PostgreSQL may respell. Never a payload or a secret."""


class BrokenChain(Exception):
    pass


def append(
    actor: User | None,
    action: str,
    subject: Model,
    *,
    consumer: str = "",
    reason: str = "",
    details: Details | None = None,
) -> None:
    """Must be the last step of the transaction that made the change: it locks the head until
    that commits, and a lock taken after it could deadlock."""
    head, _ = Head.objects.select_for_update().get_or_create(pk=1)
    event = AuditEvent(
        position=head.position + 1,
        at=timezone.now(),
        actor=actor.username if actor else "",
        action=action,
        subject_kind=str(subject._meta.verbose_name),
        subject_id=str(subject.pk),
        subject=str(subject),
        consumer=consumer,
        reason=reason,
        details=details or {},
    )
    event.hash = event.hash_after(head.hash)
    event.save(force_insert=True)
    Head.objects.update(position=event.position, hash=event.hash)


def values(row: Model, fields: Iterable[str]) -> Details:
    return {field: getattr(row, field) for field in fields}


def change(row: Model, changes: Mapping[str, Any]) -> Details:
    """Sets fields on the row, and gives the before and after of those that differ."""
    details: Details = {}
    for field, after in changes.items():
        if (before := getattr(row, field)) != after:
            details[field] = {"before": before, "after": after}
            setattr(row, field, after)
    return details


def verify() -> Head:
    """Raises `BrokenChain` at the first event that was changed or removed."""
    head = Head.objects.first() or Head()
    position, previous = 0, ""
    for event in AuditEvent.objects.order_by("position").iterator():
        position += 1
        if event.position != position:
            raise BrokenChain(f"Event {position} is missing.")
        previous = event.hash_after(previous)
        if event.hash != previous or (position == head.position and head.hash != previous):
            raise BrokenChain(f"Event {position} was altered.")
    if position < head.position:
        raise BrokenChain(f"The history is cut off after event {position} of {head.position}.")
    return Head(position=position, hash=previous)
