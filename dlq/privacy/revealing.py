"""The two ways past the masks. Each needs a reason, and is on the record."""

from typing import NamedTuple

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission
from controlplane.audit import chain
from controlplane.errors import Conflict
from dlq import access
from dlq.actions import prose
from dlq.display import MAX_SHOWN_BYTES
from dlq.models import DeadLetter
from dlq.originals import differences
from dlq.privacy.content import is_pointer, part_of
from dlq.privacy.masks import MAX_HEADERS
from dlq.privacy.projection import Projector, copy_of
from dlq.privacy.shapes import Content, Part
from dlq.records import Record

PARTS = {
    "value": "The payload's bytes",
    "key": "The key's bytes",
    "record": "Key, payload and headers, as JSON with bytes in base64",
    "copy": "The same of the dead-letter topic's record, with its failure headers",
}


class Download(NamedTuple):
    name: str
    data: bytes


def refusal(actor: User, letter: DeadLetter) -> str | None:
    purged = "It is purged." if letter.purged_at else None
    return access.refusal(actor, Permission.READ_PAYLOADS, letter.consumer) or purged


@transaction.atomic
def reveal(*, actor: User, letter: DeadLetter, reason: str) -> Content:
    _check(actor, letter, reason)
    projector, stamp = Projector(letter.consumer), letter.failure.stamp
    copy = copy_of(letter) if letter.original else None
    content = Content(
        record=_unmasked(letter.failed_record, projector),
        copy=_unmasked(copy, projector) if copy else None,
        differences=differences(copy, letter.failed_record) if copy else [],
        error_message=(stamp.error_message or "")[:MAX_SHOWN_BYTES],
        traceback=(stamp.error_traceback or "")[:MAX_SHOWN_BYTES],
        event_id=(stamp.event_id or "")[:1000],
        event_type=(stamp.event_type or "")[:1000],
        is_pointer=is_pointer(letter),
    )
    chain.append(
        actor, "dead-letter.revealed", letter, consumer=letter.consumer.name, reason=reason
    )
    return content


@transaction.atomic
def download(*, actor: User, letter: DeadLetter, reason: str, part: str = "value") -> Download:
    _check(actor, letter, reason)
    if part not in PARTS:
        raise ValidationError({"part": f"Choose one of {', '.join(PARTS)}."})
    record = letter.record if part == "copy" else letter.failed_record
    if part in ("record", "copy"):
        headers = [{"name": name, "value": value} for name, value in record.headers]
        whole = {"key": record.key, "value": record.value, "headers": headers}
        file = Download(f"dead-letter-{letter.pk}-{part}.json", msgspec.json.encode(whole))
    elif (data := getattr(record, part)) is None:
        raise ValidationError({"part": f"Its {part} is null, which a file cannot hold."})
    else:
        file = Download(f"dead-letter-{letter.pk}-{part}.bin", data)
    name, details = letter.consumer.name, {"part": part}
    chain.append(
        actor, "dead-letter.downloaded", letter, consumer=name, reason=reason, details=details
    )
    return file


def _check(actor: User, letter: DeadLetter, reason: str) -> None:
    access.require(actor, Permission.READ_PAYLOADS, letter.consumer)
    if letter.purged_at:
        raise Conflict("This dead letter is purged.")
    if not reason.strip():
        raise ValidationError({"reason": "Say why you need to see it."})
    prose.check("reason", reason)


def _unmasked(record: Record, projector: Projector) -> Part:
    payload, value = projector.decode(record), record.value
    if payload.format not in ("json", "text") and payload.document is not None:
        value = msgspec.json.encode(payload.document)
    shown = Record(record.key, value and value[:MAX_SHOWN_BYTES], record.headers[:MAX_HEADERS])
    return part_of(record, shown, payload, is_cut=shown.value != value, is_withheld=False)
