"""Appends to the history, and reads it back as it was hashed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.db.models import Model
from django.utils import timezone
from django.utils.module_loading import import_string

from controlplane import requests
from controlplane.accounts.models import Team, Token, User
from controlplane.audit import actions
from controlplane.audit.models import AuditEvent, Head
from towpath.audit import links

Details = dict[str, Any]
"""JSON data, with each change as `{"before": …, "after": …}`. Never a payload or a secret."""

_PAGE_EVENTS = 2000


class Subject(NamedTuple):
    """What an event is about, where that is not a row."""

    kind: str
    name: str
    id: str = ""


def append(
    actor: User | None,
    action: str,
    subject: Model | Subject,
    *,
    consumer: str = "",
    reason: str = "",
    details: Details | None = None,
) -> AuditEvent:
    """Must be the last step of the transaction that made the change: it locks the head until
    that commits, and a lock taken after it could deadlock."""
    context, team = requests.current(), _team_of(subject, consumer, details or {})
    token = getattr(context.request, "auth", None)
    if isinstance(subject, Model):
        subject = Subject(str(subject._meta.verbose_name), str(subject), str(subject.pk))
    event = AuditEvent(
        actor=actor.username if actor else "",
        token=f"{token.name} ({token.pk})" if isinstance(token, Token) else "",
        action=action,
        subject_kind=subject.kind,
        subject_id=subject.id,
        subject=_storable(subject.name),
        consumer=consumer,
        team=team,
        reason=_storable(reason),
        ticket=context.ticket if context.request else _first_ticket(subject),
        details=_storable(msgspec.to_builtins(details or {}, str_keys=True, enc_hook=str)),
        exception=actions.exception_of(action, details or {}, actor is not None),
        address=context.address,
        request_id=context.id,
    )
    head, _ = Head.objects.select_for_update().get_or_create(pk=1)
    event.position, event.at = head.position + 1, max(timezone.now(), head.at)
    event.hash = links.link_of(event.canonical()).hash_after(head.hash)
    event.save(force_insert=True)
    Head.objects.update(position=event.position, hash=event.hash, at=event.at)
    return event


def values(row: Model, fields: Iterable[str]) -> Details:
    return {field: getattr(row, field) for field in fields}


def changed(before: Any, after: Any) -> Details:
    return {"before": before, "after": after}


def change(row: Model, changes: Mapping[str, Any]) -> Details:
    """Sets fields on the row, and gives the before and after of those that differ."""
    details: Details = {}
    for field, after in changes.items():
        if (before := getattr(row, field)) != after:
            details[field] = changed(before, after)
            setattr(row, field, after)
    return details


def head() -> Head:
    return Head.objects.first() or Head()


def read(after: int, up_to: int) -> Iterator[dict[str, Any]]:
    """Events in order, each with its hash. A page a query, so that no transaction stays open."""
    rows = AuditEvent.objects.filter(pk__lte=up_to).order_by("pk").values(*links.FIELDS, "hash")
    while page := list(rows.filter(pk__gt=after)[:_PAGE_EVENTS]):
        after = page[-1]["position"]
        for event in page:
            event["at"] = links.stamp(event["at"])
            yield event


def team_of_consumer(name: str) -> str:
    """Empty if there is no such consumer."""
    return str(import_string(settings.TOWPATH_TEAM_OF_CONSUMER)(name))


def _first_ticket(subject: Subject) -> str:
    """What a job or a timer does comes under the ticket of the request that began the work."""
    story = AuditEvent.objects.filter(subject_kind=subject.kind, subject_id=subject.id)
    first = story.order_by("pk").values("action", "ticket").first()
    return first["ticket"] if first and actions.begins_work(first["action"]) else ""


def _team_of(subject: Model | Subject, consumer: str, details: Details) -> str:
    if consumer:
        return team_of_consumer(consumer)
    team = subject if isinstance(subject, Team) else getattr(subject, "team", None)
    return str(team or details.get("team") or "")


def _storable(value: Any) -> Any:
    """As PostgreSQL will give it back: it respells floats, and cannot hold a NUL."""
    match value:
        case str():
            return value.replace("\x00", "\N{SYMBOL FOR NULL}")
        case float():
            return int(value) if value.is_integer() else repr(value)
        case dict():
            return {_storable(key): _storable(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_storable(inner) for inner in value]
    return value
