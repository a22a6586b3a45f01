"""The private part of dead letters and blocking records, as people may see it. Pages and the API
take it only from here, so that no mask is missed."""

from codecs import BOM_UTF8
from collections.abc import Iterable

import msgspec
from django.db.models import Case, OuterRef, Subquery, TextField, Value, When
from django.db.models.lookups import IsNull

from consumers.clearance import cleared_topics
from controlplane.accounts.models import User
from dlq import access
from dlq.blocking.models import BlockingRecord
from dlq.display import MAX_SHOWN_BYTES
from dlq.groups.models import FailureGroup
from dlq.models import DeadLetter
from dlq.originals import differences
from dlq.privacy.decoding import Payload
from dlq.privacy.masked import Masked
from dlq.privacy.projection import AWAITS_ORIGINAL, Projector, awaits_original
from dlq.privacy.rules import rules_of
from dlq.privacy.shapes import Content, Part
from dlq.privacy.staleness import rebuilding
from dlq.records import Glance, Record
from towpath.wire.headers import Stamp

REBUILDING = "Hidden while the new masks are applied."


def content_of(
    actor: User, letter: DeadLetter, projector: Projector | None = None
) -> Content | None:
    """None if the actor may not see payloads, or it is purged. An export shares a projector."""
    if letter.purged_at or not access.may_read(actor, letter.consumer):
        return None
    projector = projector or Projector(letter.consumer)
    masked, rules = projector.masked(letter), projector.rules(letter)
    (shown, record), *copies = (_part(masked, number) for number in range(len(masked.records)))
    notice = AWAITS_ORIGINAL if awaits_original(letter) else ""
    if masked.hides_error and not notice:
        notice = "The error is withheld: it may quote a masked value that this copy lacks."
    event_id, event_type = masked.event(letter.consumer.definition.payload)
    is_comparable = copies and not (record.is_cut or copies[0][1].is_cut)
    return Content(
        record=record,
        copy=copies[0][1] if copies else None,
        differences=differences(copies[0][0], shown) if is_comparable else [],
        error_message="" if notice else masked.message(),
        traceback="" if awaits_original(letter) else masked.trace()[0][:MAX_SHOWN_BYTES],
        error_notice=notice,
        event_id=event_id,
        event_type=event_type,
        masks=rules.masks,
        show_only=rules.shown,
        is_pointer=is_pointer(letter),
    )


def blocking_content(actor: User, blocking: BlockingRecord) -> Content | None:
    """None if the actor may not see payloads, or there is no copy."""
    consumer = blocking.consumer
    if not access.may_read(actor, consumer) or blocking.topic not in cleared_topics(consumer):
        return None
    if not blocking.sealed_record:
        return None
    rules = rules_of([consumer])
    masked = Masked(
        [Record.unsealed(blocking.sealed_record)], Stamp(), rules, Projector(consumer).decode
    )
    return Content(_part(masked, 0)[1], masks=rules.masks, show_only=rules.shown)


def glances_of(actor: User, letters: Iterable[DeadLetter]) -> dict[DeadLetter, Glance]:
    """For those that the actor may see, unless they are purged."""
    kept = [letter for letter in letters if not letter.purged_at]
    readable = access.readable(actor).filter(pk__in={letter.consumer_id for letter in kept})
    versions = dict(readable.values_list("pk", "masks_version"))
    hidden = Glance(None, REBUILDING)
    return {
        letter: hidden if letter.masks_version < versions[letter.consumer_id] else letter.glance
        for letter in kept
        if letter.consumer_id in versions
    }


def group_messages(actor: User, groups: Iterable[FailureGroup]) -> dict[FailureGroup, str]:
    """For those that the actor may see. A message shows only while a dead letter whose own error
    may be shown, under today's masks, still belongs to its group."""
    given = {group.pk: group for group in groups}
    witnesses = DeadLetter.objects.filter(
        group=OuterRef("pk"), purged_at=None, masks_version__gte=OuterRef("consumer__masks_version")
    ).exclude(source=DeadLetter.Source.WANTED)
    readable = FailureGroup.objects.filter(pk__in=given, consumer__in=access.readable(actor))
    # In this order only the group's own index serves. A bare EXISTS may scan the whole table.
    witness = Subquery(witnesses.order_by("-failed_at").values("pk")[:1])
    shown = Case(
        When(consumer__in=rebuilding(), then=Value(REBUILDING)),
        When(IsNull(witness, False), then="message"),
        default=Value(""),
        output_field=TextField(),
    )
    return {given[pk]: text for pk, text in readable.values_list("pk", shown)}


def is_pointer(letter: DeadLetter) -> bool:
    return letter.failure.stamp.not_copied == "all"


def part_of(
    raw: Record, shown: Record, payload: Payload, *, is_cut: bool, is_withheld: bool
) -> Part:
    return Part(
        key=shown.key,
        value=None if is_withheld else shown.value,
        headers=shown.headers,
        format=payload.format,
        size=len(raw.value or b""),
        header_count=len(raw.headers),
        is_cut=is_cut,
        is_withheld=is_withheld,
        awaited_schema=payload.awaited_schema,
    )


def _part(masked: Masked, number: int) -> tuple[Record, Part]:
    shown, is_cut = masked.record(number)
    payload = masked.payloads[number]
    is_withheld = payload.format == "undecodable"
    raw = masked.records[number]
    if payload.format == "json" and not is_cut and _is_written_as(raw.value, shown.value):
        shown = Record(shown.key, raw.value, shown.headers)
    return shown, part_of(raw, shown, payload, is_cut=is_cut, is_withheld=is_withheld)


def _is_written_as(raw: bytes | None, compact: bytes | None) -> bool:
    """Then nothing in it is masked, and it can be shown byte for byte."""
    fits = raw is not None and len(raw) <= MAX_SHOWN_BYTES and not raw.startswith(BOM_UTF8)
    return fits and msgspec.json.format(raw or b"", indent=-1) == compact
