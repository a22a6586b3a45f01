"""Dead letters as a file, with as much of their content as the actor's pages would show."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import Case, F, Func, IntegerField, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.http import StreamingHttpResponse

from consumers.models import Consumer
from controlplane import exports
from controlplane.accounts.models import User
from controlplane.audit import chain
from dlq import access
from dlq.actions import prose
from dlq.actions.rules import EXPORT
from dlq.actions.scope import Choice, scope_of
from dlq.models import DeadLetter
from dlq.privacy.content import content_of
from dlq.privacy.projection import Projector
from dlq.privacy.shapes import Content

_PAGE_ROWS = 2000
_LOADED_BYTES = 4 * 2**20

_PUBLIC: dict[str, Any] = {
    "id": "pk",
    "consumer": "consumer__name",
    "assignee": "assignee__username",
    **{name: name for name in ("state", "group", "failed_at", "closed_at", "purged_at", "topic")},
    **{name: name for name in ("partition", "offset", "origin_topic", "origin_partition")},
    **{name: name for name in ("origin_offset", "format", "error_class")},
    "event_type": Case(
        When(masks_version__gte=F("consumer__masks_version"), then="event_type"), default=Value("")
    ),
    **{name: name for name in ("attempts", "size")},
}
_PRIVATE = (
    *("key", "key_encoding", "event_id", "error_message", "traceback"),
    *("payload", "payload_encoding", "headers", "is_cut"),
)
COLUMNS = (*_PUBLIC, "content", *_PRIVATE)


@transaction.atomic
def download(
    *,
    actor: User,
    choice: Choice,
    format: str,
    reason: str,
    up_to: int | None = None,
    expected: int | None = None,
) -> StreamingHttpResponse:
    """The export is on the record before its first byte is sent."""
    scope = scope_of(actor, EXPORT, choice.letters, up_to)
    scope.require(expected)
    prose.check("reason", reason)
    readable = {consumer.pk for consumer in scope.counts if access.may_read(actor, consumer)}
    for consumer, number in scope.counts.items():
        details = {"records": number, "filter": choice.criteria, "format": format}
        details["with_payloads"] = consumer.pk in readable
        deed = "dead-letters.exported"
        chain.append(actor, deed, consumer, consumer=consumer.name, reason=reason, details=details)
    return exports.download("dead-letters", format, COLUMNS, _rows(actor, scope.letters, readable))


def _rows(actor: User, letters: QuerySet[DeadLetter], readable: set[int]) -> Iterator[exports.Row]:
    """Oldest first, a page a query: a slow reader must not hold a transaction open."""
    weight = _stored_bytes("sealed_record") + _stored_bytes("sealed_original")
    ordered = letters.order_by("pk").values_list("consumer_id", weight, *_PUBLIC.values())
    after = 0
    while page := list(ordered.filter(pk__gt=after)[:_PAGE_ROWS]):
        after = page[-1][2]
        # A long export follows changes of role and of masks.
        actor = User.objects.get(pk=actor.pk)
        loaded = Consumer.objects.select_related("team", "approved", "latest")
        consumers = loaded.in_bulk(readable & {row[0] for row in page})
        projectors = {pk: Projector(consumer) for pk, consumer in consumers.items()}
        for part in _parts(page):
            found = DeadLetter.objects.defer("terms", "sealed_glance").in_bulk(
                [row[2] for row in part if row[0] in consumers]
            )
            for consumer_id, _, *public in part:
                row, content = dict(zip(_PUBLIC, public, strict=True)), None
                # Taken out, so that each opened record is freed before the next is opened.
                if letter := found.pop(row["id"], None):
                    letter.consumer = consumers[consumer_id]
                    content = content_of(actor, letter, projectors[consumer_id])
                absent = {"content": "purged" if row["purged_at"] else "hidden"}
                yield row | (_private(content) if content else absent)


def _stored_bytes(column: str) -> Coalesce:
    return Coalesce(Func(F(column), function="octet_length", output_field=IntegerField()), 0)


def _parts(page: list[Any]) -> Iterator[list[Any]]:
    """Cuts a page so that only a few megabytes of records are loaded at once."""
    part, loaded = [], 0
    for row in page:
        part.append(row)
        if (loaded := loaded + row[1]) >= _LOADED_BYTES:
            yield part
            part, loaded = [], 0
    yield part


def _private(content: Content) -> dict[str, Any]:
    record = content.record
    return {
        "content": "withheld" if record.is_withheld else "masked",
        "event_id": content.event_id,
        "event_type": content.event_type,
        "error_message": content.error_message,
        "traceback": content.traceback,
        "headers": [{"name": name, **_encoded("value", value)} for name, value in record.headers],
        "is_cut": record.is_cut,
        **_encoded("key", record.key),
        **_encoded("payload", record.value),
    }


def _encoded(name: str, data: bytes | None) -> dict[str, str | None]:
    if data is None:
        return {name: None, f"{name}_encoding": None}
    try:
        return {name: data.decode(), f"{name}_encoding": "text"}
    except UnicodeDecodeError:
        return {name: b64encode(data).decode(), f"{name}_encoding": "base64"}
